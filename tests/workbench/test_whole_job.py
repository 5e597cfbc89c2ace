"""A physician's way through the workbench."""

import csv
import io
import json
import os
import subprocess

import pytest
from harness.data import THERAPY, as_csv, clinic, estimates, unique
from playwright.sync_api import expect


def test_from_an_empty_server_to_a_validated_model_that_is_handed_over(open_workbench, start_service):
    service, study = start_service(), clinic(400)
    study["ldl"][:8] = 999
    user = open_workbench(service).sign_in("wrong")
    assert "does not know that key" in user.fault_at("Your key")
    user.field("Your key").fill(service.key)
    user.press("Sign in")
    user.shows("Start with a file")

    user.bring("clinic.csv", as_csv(study))
    user.shows("400 rows and 6 columns")
    user.shows("commas between the cells")
    user.follow("Build a model")
    user.press("Build the model")
    assert user.fault_at("Outcome") == "Choose the column to predict."
    user.field("Outcome").select_option(label="y")
    user.page.get_by_role("checkbox", name="noise").uncheck()
    user.press("Build the model")
    expect(user.page.get_by_role("radio", name="999 means missing")).to_be_checked()
    user.press("Build the model")

    user.shows("Tossing a coin")
    first = service.get("/models/clinic")
    assert (first["n_rows"], first["predictors"]) == (392, ["age", "ldl", "smoker", "ward"])
    tested = service.get(f"/evaluations/{service.get('/evaluations')['items'][0]['id']}")
    expect(user.page.locator(".tiles .value").first).to_have_text(f"{tested['metrics']['auc']:.2f}")
    user.page.get_by_role("img", name="Calibration").evaluate("image => image.decode()")

    user.follow("Validate")
    user.page.get_by_role("button", name="Bring a file").first.click()
    user.bring("elsewhere.csv", as_csv(clinic(300, seed=1)))
    expect(user.page.locator("dialog")).to_have_count(0)
    user.press("Run the test")
    user.shows("Another file: elsewhere.csv")

    user.follow("Versions")
    user.follow("Build a new version")
    user.page.get_by_role("checkbox", name="age").uncheck()
    user.press("Build the model")
    user.shows("still use version 1")
    second = service.get("/models/clinic@2")
    assert (second["n_rows"], second["predictors"]) == (392, ["ldl", "smoker", "ward"])
    user.follow("Versions")
    user.press("Compare")
    user.shows("Both were judged on the same 392 rows")
    user.page.get_by_role("img", name="ROC curve").evaluate("image => image.decode()")
    user.press("Make it live")
    user.press("Make it live")
    expect(user.page.locator("h1 .badge")).to_have_text("Live")
    assert service.get("/models/clinic")["version"] == 2

    user.follow("Score a file")
    user.field("File").select_option(index=1)
    scored = list(csv.DictReader(io.StringIO(user.download("Score the file").decode("utf-8-sig"))))
    patient = {name: values.tolist()[0] for name, values in clinic(300, seed=1).items()}
    expected = service.predict("clinic", [patient], subjects=["s1"])[0]["probability"]
    assert (len(scored), float(scored[0]["probability"])) == (300, pytest.approx(expected))
    user.follow("Monitoring")
    user.shows("For 1 patient")

    user.follow("Report")
    report = user.page.frame_locator("iframe")
    expect(report.locator("body")).to_have_css("box-sizing", "border-box")  # Its own styles pass our policy.
    report.locator("img").first.evaluate("image => image.decode()")

    user.follow("Share")
    exported = user.download("Export")
    user.open("import")
    user.field("The exported model").set_input_files({"name": "m.json", "mimeType": "text/json", "buffer": exported})
    user.field("Name of the model").fill("moved")
    user.press("Import the model")
    user.shows("Nothing is known here")
    assert estimates(service.get("/models/moved")) == estimates(second)

    assert not [address for address in user.addresses if service.key in address]
    assert user.lasting_storage() == []


def test_the_study_options_reach_the_model_and_a_script_can_take_over(open_workbench, lite):
    dataset, name = lite.upload(as_csv(clinic())), unique("options")
    user = open_workbench(lite).sign_in(lite.key, f"build/{dataset}")
    user.field("Outcome").select_option(label="y")
    user.field("Name of the model").fill(name)
    user.unfold("Study options", "Which patients", "Calculated columns", "Labels, units and curves", "Method")
    user.field("Only the rows where").fill("wart != 'west'")
    user.press("Add a column")
    user.type("log_ldl", "log(ldl)")
    age = user.page.get_by_role("group", name="age", exact=True)
    age.get_by_label("Label").fill("The patient's age")
    age.get_by_label("Use as").select_option(label="Curve with 3 knots")
    user.press("Add an interaction")
    user.field("This predictor").select_option(label="log_ldl")
    user.field("Depends on").select_option(label="smoker")
    user.field("Threshold").fill("12,5")
    user.press("Build the model")
    assert "Did you mean 'ward'?" in user.fault_at("Only the rows where")
    user.field("Only the rows where").fill("ward != 'west'")

    user.unfold("Show the HTTP call")
    user.shows("curl -X POST")
    command = user.page.locator("pre").inner_text()
    assert lite.key not in command
    environment = os.environ | {"KEY": lite.key, "no_proxy": "*"}
    model = json.loads(subprocess.run(["sh", "-c", command], env=environment, capture_output=True).stdout)

    assert (model["name"], model["threshold"], model["labels"]) == (name, 0.125, {"age": "The patient's age"})
    assert {"age'", "log_ldl", "log_ldl:smoker", "ward[south]"} <= estimates(model).keys()
    assert not {"ldl", "ward[west]"} & estimates(model).keys()


def test_a_question_about_a_file_is_answered_by_clicking(open_workbench, lite):
    content = ("sex,age,y\n" + "mężczyzna,50,1\nkobieta,60,0\n" * 10).encode("cp1250")
    user = open_workbench(lite).sign_in(lite.key)
    user.bring("polish.csv", content)
    user.page.get_by_role("radio", name="cp1250").check()
    user.press("Read the file")
    user.shows("mężczyzna (10)")


def test_long_work_shows_progress_and_can_be_cancelled(open_workbench, lite):
    model = lite.train(as_csv(clinic(1500)), estimator="lasso")
    user = open_workbench(lite).sign_in(lite.key, f"models/{model['id']}/validate")
    user.page.get_by_role("radio", name="By the bootstrap").check()
    user.press("Run the test")
    expect(user.page.get_by_role("progressbar")).to_be_visible()
    user.page.keyboard.press("Enter")  # The focus is on Cancel.

    user.shows("Cancelled.")
    assert lite.get("/jobs")["items"][0]["status"] == "cancelled"
    assert lite.get("/evaluations", model=model["id"])["total"] == 0


def test_deleting_asks_first(open_workbench, lite):
    dataset = lite.upload(THERAPY, name=unique("doomed"))
    user = open_workbench(lite).sign_in(lite.key, f"files/{dataset}")
    user.press("Delete")
    user.page.keyboard.press("Enter")
    expect(user.page.locator("dialog")).to_have_count(0)
    assert lite.get(f"/datasets/{dataset}")["n_rows"] == 60

    user.press("Delete")
    user.press("Delete the file")
    user.shows("A table of patients")
    lite.get(f"/datasets/{dataset}", 404)


def test_names_that_look_like_code_stay_text(open_workbench, lite):
    markup, study = '<img src=x onerror="document.title=1">', clinic()
    columns = {markup: study["age"], "__proto__": study["ldl"], "constructor": study["smoker"]}
    columns |= {"it's " + "w" * 90: [f"<b>{ward}</b>" for ward in study["ward"]], "</select><script>": study["y"]}
    user = open_workbench(lite).sign_in(lite.key)
    user.bring(f"{unique('<i>')}.csv", as_csv(columns))
    user.shows(markup)
    user.follow("Build a model")
    user.field("Outcome").select_option(label="</select><script>")
    user.press("Build the model")
    user.shows("Tossing a coin")
    user.follow("Predictors")
    user.shows("[<b>south</b>]")

    user.follow("Calculator")
    user.field(markup).fill("60")
    user.field("__proto__").fill("3")
    user.field("constructor").select_option(label="Yes (1)")
    user.field("it's " + "w" * 90).select_option(label="<b>west</b>")
    user.press("Calculate")
    user.shows("Chance of </select><script> = 1")
    expect(user.page.locator(".drivers")).to_contain_text("__proto__")
    assert user.main.locator("b, i, script, img[src=x]").count() == 0


def test_the_policy_allows_no_inline_code_and_no_other_host(browser, lite):
    page = browser.new_page()
    policy = page.goto(lite.url).headers["content-security-policy"]
    assert page.url == f"{lite.url}/app/"
    assert {"default-src 'none'", "script-src 'self'", "connect-src 'self'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    assert page.evaluate("() => { try { document.body.innerHTML = '<b></b>' } catch (e) { return e.name } }")
