"""The calculator, with a key that may only predict, and the route that tells such a key about a model."""

import pytest
from harness.data import as_csv, clinic, unique
from playwright.sync_api import expect

PATIENT = {"age": 61.75, "ldl": 3.25, "smoker": 1, "ward": "south"}


@pytest.fixture(scope="module")
def key(lite):
    return lite.post("/keys", 201, name=unique("ward"), scopes=["predict"])["key"]


@pytest.fixture(scope="module")
def study():
    columns = clinic()
    columns["ward"] = [*columns["ward"][:-2], "hospice", "hospice"]
    return as_csv(columns)


@pytest.fixture(scope="module")
def model(lite, study):
    labels = {"age": "Age", "y": "Relapse", "noise": "Unused"}
    return lite.train(study, name=unique("risk"), predictors=list(PATIENT), units={"age": "a"}, labels=labels)


def enter_patient(user):
    """By keyboard alone."""
    user.field("Age").focus()
    user.type("61.75", "3,25", "Y", "south")
    user.page.keyboard.press("Enter")


def test_a_predict_key_is_told_nothing_that_describes_few_patients(lite, key, model):
    with lite.client(key) as client:
        response = client.get(f"/models/{model['name']}/inputs")
    told = response.json()
    age, ldl, smoker, ward = told["inputs"]

    assert (told["model"], told["labels"], told["threshold"]) == (model["id"], {"age": "Age", "y": "Relapse"}, 0.5)
    assert (age["unit"], age["range"], smoker["type"]) == ("a", [30, 80], "binary")
    lowest, highest = model["inputs"][1]["range"]
    assert lowest - 0.5 < ldl["range"][0] < lowest < highest < ldl["range"][1] < highest + 0.5
    assert ([level["level"] for level in ward["levels"]], ward["has_unlisted_levels"]) == (
        ["north", "south", "west"],
        True,
    )
    assert "hospice" not in response.text


def test_a_level_comes_with_the_value_that_its_recoding_reads_as_it(lite):
    study = clinic()
    recode = {"smoker": {"1": 0, "2": 1}}
    recoded = lite.train(as_csv(study | {"smoker": study["smoker"] + 1}), predictors=["smoker"], recode=recode)
    levels = lite.get(f"/models/{recoded['id']}/inputs")["inputs"][0]["levels"]
    risks = lite.predict(recoded["id"], [{"smoker": level["value"]} for level in levels])

    observed = [study["y"][study["smoker"] == int(level["level"])].mean() for level in levels]
    assert [risk["probability"] for risk in risks] == pytest.approx(observed)


def test_the_link_gives_the_servers_risk_and_keeps_nothing(open_workbench, lite, key, model):
    user = open_workbench(lite).sign_in(key, f"calculator/{model['name']}")
    user.shows("The chance of Relapse")
    assert "Relapse = 1" not in user.page.content()
    user.shows("yearsFrom about 30 to 80")
    enter_patient(user)

    expected = lite.predict(model["id"], [PATIENT])[0]
    risk, lower, upper = (round(100 * expected[name]) for name in ("probability", "lower", "upper"))
    user.shows(f"{risk}%Likely between {lower}% and {upper}%")
    people = [user.page.locator(f".crowd {kind}").count() for kind in (".person", ".affected", ".unsure")]
    assert people == [100, risk, upper - lower]
    expect(user.page.locator(".drivers li", has_text="smoker")).to_contain_text("raises it")

    user.field("ward").select_option(label="Other…")
    user.field("ward: other").fill("hospice")
    user.press("Calculate")
    user.shows("Of 100 patients")

    session = user.page.evaluate("JSON.stringify(sessionStorage)")
    assert not [secret for secret in ("61.75", "hospice") if secret in " ".join([*user.addresses, session])]
    assert key not in " ".join(user.addresses)
    assert user.lasting_storage() == []
    user.press("Sign out")
    user.shows("Your key")
    assert user.page.evaluate("sessionStorage.length") == 0


def test_a_risk_is_never_shown_beside_values_that_have_changed(open_workbench, lite, key, model):
    user = open_workbench(lite).sign_in(key, f"calculator/{model['name']}")
    risk = user.page.locator(".probability")
    enter_patient(user)
    expect(risk).to_be_visible()
    user.field("Age").press("Delete")
    assert risk.count() == 0

    held = []
    user.page.route("**/predict", lambda route: held.append(route), times=1)
    with user.page.expect_request("**/predict"):
        user.press("Calculate")
    user.field("smoker").select_option(label="No (0)")
    with user.page.expect_event("requestfinished"):
        held[0].continue_()
    user.page.evaluate("fetch('../health').then(() => {})")  # By now the page has had the late answer.
    assert risk.count() == 0


def test_a_version_that_goes_live_does_not_answer_the_old_form(open_workbench, lite, key, study):
    name = unique("changing")
    for predictors in (["age", "ldl"], ["age"]):
        lite.train(study, name=name, predictors=predictors)
    user = open_workbench(lite).sign_in(key, f"calculator/{name}")
    user.field("age").fill("50")
    user.field("ldl").fill("3")
    lite.call("PUT", f"/models/{name}/live", json={"version": 2})
    user.press("Calculate")

    user.shows("A new version of this model has gone live")
    assert user.page.locator(".probability").count() == 0


def test_faults_appear_at_their_fields_in_plain_words(open_workbench, lite, key, model):
    user = open_workbench(lite).sign_in(key)
    user.field("Name of the model").fill(model["name"])
    user.press("Open the calculator")
    user.field("Age").fill("1,500")
    user.press("Calculate")
    assert user.fault_at("Age") == "Write 1500 or 1.500, whichever you mean."

    user.field("Age").fill("610")
    user.press("Calculate")
    assert user.fault_at("Age") == "This is too far outside 30 to 80. Check the value and its unit."
    assert (user.fault_at("ldl"), user.fault_at("ward")) == ("Enter a value.", "Choose one.")
    expect(user.field("Age")).to_be_focused()

    user.open(f"models/{model['name']}")
    user.shows("Your key may not see files and models.")
