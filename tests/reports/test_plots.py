"""The plots, through HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from harness.data import THERAPY, as_csv, clinic, unique

VALIDATION = ["roc", "calibration", "decision"]
REFITTED = ["boundary", "likelihood", "likelihood-3d"]
AXIS_LABELS = {
    "curve": {"BDI", "Probability of RES = 1"},
    "surface": {"BDI", "GLU"},
    "boundary": {"BDI", "GLU", "Logistic regression", "Linear discriminant", "Linear model"},
    "likelihood": {"Coefficient of BDI", "Coefficient of GLU", "Maximum"},
    "likelihood-3d": {"Coefficient of BDI", "Coefficient of GLU", "Log-likelihood"},
    "forest": {"Odds ratio (log scale)", "BDI, per 1"},
    "convergence": {"Iteration", "Log-likelihood"},
    "roc": {"False alarms (1 − specificity)", "Events found (sensitivity)"},
    "calibration": {"Predicted risk", "Share who had the event"},
    "decision": {"Risk at which you would act", "Net benefit per 100 patients"},
}
# For each kind of model: the plots that it could upset, and those that it cannot have.
UNUSUAL = {
    "one predictor": (["boundary", "forest"], {"surface": "too_few_predictors"}),
    "only categorical": (["curve", "surface", "boundary", "calibration"], {}),
    "flexible": (["curve", "boundary", "forest"], {}),
    "separated": (["curve", "likelihood", "forest", "convergence"], dict.fromkeys(VALIDATION, "too_few_patients")),
    "no predictor": (
        ["likelihood", "convergence"],
        dict.fromkeys(["curve", "surface", "boundary", "forest", *VALIDATION], "no_predictors")
        | {"likelihood-3d": "too_few_terms"},
    ),
    "imported": (
        ["forest"],
        dict.fromkeys([*REFITTED, "convergence", *VALIDATION], "not_trained")
        | dict.fromkeys(["curve", "surface"], "bad_window"),
    ),
    "recalibrated": (["curve", "roc"], dict.fromkeys([*REFITTED, "convergence"], "not_trained")),
    "deleted": (["curve", "surface"], dict.fromkeys([*REFITTED, *VALIDATION], "dataset_deleted")),
    "wide": (["surface", "forest"], {}),
    "derived": (["curve", "surface", "boundary", "forest"], {}),
    "dates": (["curve", "forest"], {"surface": "too_few_predictors"}),
    "offset": (["curve", "likelihood"], {"boundary": "not_comparable"}),
    "only an offset": (["curve"], {"forest": "no_odds_ratios"}),
    "censored": (["curve", "boundary"], {"centres": "no_centres"}),
    "counts": (["curve"], {}),
    "lasso": (["curve", "likelihood", "convergence"], {}),
    "multiple": (["surface"], dict.fromkeys([*REFITTED, "convergence"], "conflicting_options")),
    "moved": (["curve"], dict.fromkeys([*REFITTED, *VALIDATION], "dataset_elsewhere")),
    "imported derived": (["forest"], {"curve": "bad_window"}),
    "imported with ranges": (["curve", "surface"], {}),
}


def texts(service, model, kind, **query):
    response = service.http.get(f"/models/{model}/plots/{kind}.svg", params=query)
    assert response.status_code == 200, response.text
    return [element.text for element in ElementTree.fromstring(response.content).findall(".//{*}text")]


@pytest.fixture(scope="module")
def example(lite):
    return lite.train(THERAPY, "RES")["id"]


@pytest.mark.parametrize("kind", AXIS_LABELS)
def test_each_plot_needs_no_options_and_labels_its_axes(lite, example, kind):
    assert AXIS_LABELS[kind] <= set(texts(lite, example, kind))


@pytest.mark.parametrize("name", UNUSUAL)
def test_every_kind_of_model_gets_a_picture_or_a_reason(lite, unusual, name):
    drawn, refused = UNUSUAL[name]
    answers = {kind: lite.http.get(f"/models/{unusual(name)}/plots/{kind}.svg") for kind in [*drawn, *refused]}

    assert {kind: answer.json()["code"] for kind, answer in answers.items() if answer.is_error} == refused
    assert max(len(answer.content) for answer in answers.values()) < 400_000


def test_concurrent_requests_get_the_pictures_that_single_ones_get(lite, example):
    def picture(kind):
        return lite.http.get(f"/models/{example}/plots/{kind}.png").content

    alone = [picture("surface"), picture("forest")]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(picture, ["surface", "forest"] * 2)) == alone * 2
    assert all(content.startswith(b"\x89PNG") for content in alone)


def test_names_stay_text_and_stay_out_of_the_log(lite):
    columns, names = clinic(60), ["_<b>dose</b> $a_$", "年龄 & возраст"]
    model = lite.train(as_csv({names[0]: columns["age"], names[1]: columns["ldl"], "y": columns["y"]}))["id"]

    assert set(names) <= set(texts(lite, model, "surface"))
    assert lite.http.get(f"/models/{model}/plots/surface.png").is_success
    assert "Glyph" not in lite.log.read_text()


def test_only_a_plot_of_individual_patients_is_audited(lite):
    model = lite.train(THERAPY, "RES")

    def reads():
        return lite.get("/audit", resource=model["dataset"], kind="read")["total"]

    for kind in ("curve", "surface", "boundary"):
        assert not any(text.startswith("Patient") for text in texts(lite, model["id"], kind, patients=False))
    texts(lite, model["id"], "roc")
    assert reads() == 0
    for kind in ("curve", "surface", "boundary"):
        assert "Patient with RES = 1" in texts(lite, model["id"], kind)
    assert reads() == 3


def test_a_large_simulated_dataset_gives_a_small_plot_with_its_true_curve(lite):
    feature = {"distribution": "uniform", "low": 0, "high": 5}
    dataset = lite.post("/datasets/simulate", 201, coefficients=[-2, 1], features=[feature], n=200_000)
    model = lite.post("/models", 201, dataset=dataset["id"], outcome="y")

    plot = lite.http.get(f"/models/{model['id']}/plots/curve.svg")

    assert "True curve" in plot.text
    assert f"(500 of {model['n_events']:,})" in plot.text
    assert len(plot.content) < 250_000


def test_a_stored_evaluation_is_drawn_when_named_or_when_nothing_else_is_left(service):
    model, other = service.train(THERAPY, "RES"), service.train(THERAPY, "RES")
    stored = service.post("/evaluate", model=model["id"], include=["roc"])["id"]

    def source(**query):
        return " ".join(texts(service, model["id"], "roc", **query))

    assert "Cross-validation: 60 rows" in source()
    assert "Leave-one-out: 60 rows" in source(evaluation=stored)
    assert service.get(f"/models/{model['id']}/plots/decision.svg", 422, evaluation=stored)["code"] == "no_curve"
    service.get(f"/models/{other['id']}/plots/roc.svg", 404, evaluation=stored)
    service.delete(f"/datasets/{model['dataset']}")
    assert "Leave-one-out: 60 rows" in source()


def test_two_models_are_overlaid_with_the_figures_of_compare(lite):
    first, second = (lite.train(as_csv(clinic(120)), predictors=names)["id"] for names in (["age"], ["age", "ward"]))
    new = clinic(100, 1)
    dataset, options = lite.upload(as_csv({"years": new.pop("age"), **new})), {"derive": {"age": "years"}}

    for query, body in (({}, {}), ({"dataset": dataset, "data": json.dumps(options)}, {"dataset": dataset, **options})):
        compared = lite.post("/compare", models=[first, second], **body)
        roc, calibration = (" ".join(texts(lite, first, kind, versus=second, **query)) for kind in VALIDATION[:2])
        for own in compared["models"]:
            assert f"{own['model']}: AUC {own['metrics']['auc']:.2f}" in roc
            assert f"{own['model']}: slope {own['metrics']['calibration_slope']:.2f}" in calibration
    assert f"Act on model {second}" in texts(lite, first, "decision", versus=second)
    own = lite.get(f"/models/{first}")["dataset"]
    assert "it looks too good" in " ".join(texts(lite, first, "roc", versus=second, dataset=own))
    for data in ("{", '{"seed": 2}', "[]"):
        lite.get(f"/models/{first}/plots/roc.svg", 422, versus=second, dataset=dataset, data=data)


def test_the_forest_of_centres_has_each_centre_and_the_pool(lite):
    model = lite.train(as_csv(clinic(200)), predictors=["age", "ldl"])["id"]
    result = lite.post("/evaluate", model=model, centre="ward")

    shown = " ".join(texts(lite, model, "centres", metric="observed_expected"))

    assert "Expected in a new centre" in shown
    for own in [*result["centres"], result]:
        assert f"{own['metrics']['observed_expected']:.2f}" in shown


def test_a_decision_curve_takes_its_range_from_the_risks_or_the_query(lite):
    feature = {"distribution": "uniform", "low": 0, "high": 2}
    dataset = lite.post("/datasets/simulate", 201, coefficients=[-5, 1], features=[feature], n=5000)
    model = lite.post("/models", 201, dataset=dataset["id"], outcome="y")["id"]

    def thresholds(**query):
        return [float(text[:-1]) for text in texts(lite, model, "decision", **query) if text.endswith("%")]

    assert 3 <= max(thresholds()) <= 10
    narrow = thresholds(x_min=0.01, x_max=0.02)
    assert (narrow[0], narrow[-1]) == (1, 2)


def test_labels_and_the_horizon_are_whole_in_every_plot(lite):
    long = "Low-density lipoprotein cholesterol at the first visit after admission to the ward"
    follow_up, labels = {"time": "t", "horizon": 5}, {"y": "Stroke", "ldl": long}
    columns = clinic(80) | {"t": 1 + np.arange(80) % 9}
    model = lite.train(as_csv(columns), predictors=["ldl"], follow_up=follow_up, units={"t": "a"}, labels=labels)

    for kind in ("curve", "forest", "calibration"):
        shown = " ".join(texts(lite, model["id"], kind))
        assert "Stroke within 5 years" in shown
        assert long in shown or kind == "calibration"


def test_a_rare_level_is_shown_only_on_the_record(lite, unusual):
    model = lite.get(f"/models/{unusual('rare level')}")

    def seen(path, **query):
        before = lite.get("/audit", resource=model["dataset"], kind="read")["total"]
        answer = lite.http.get(f"/models/{model['id']}/{path}", params=query).raise_for_status()
        return "Huntington" in answer.text, lite.get("/audit", resource=model["dataset"], kind="read")["total"] > before

    for path, query in (
        ("report", {}),
        ("plots/forest.svg", {}),
        ("plots/curve.svg", {"x": "disease", "patients": False}),
    ):
        assert seen(path, **query) == (False, False), path
        assert seen(path, **query, rare_levels=True) == (True, True), path


def test_options_choose_the_axes_and_the_rest(lite, unusual):
    shown = texts(lite, unusual("plain"), "surface", x="ward", y="ldl", y_max=9, at="age=41")

    assert {"ward", "south", "ldl"} <= set(shown)
    assert "age = 41" in " ".join(shown)
    assert "Extrapolated: ldl." in " ".join(shown)


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("pie.svg", "'forest'"),
        ("curve.gif", "'png'"),
        ("curve.svg?x=BDJ", "Did you mean 'BDI'"),
        ("curve.svg?y=GLU", "takes no `y`"),
        ("forest.svg?colour=red", "colour"),
        ("surface.svg?resolution=501", "resolution"),
        ("surface.svg?x_min=9", "`x_min`"),
        ("decision.svg?x_max=30", "from 0 to 1"),
        ("roc.svg?dataset=any", "`dataset` needs `versus`"),
        ("roc.svg?versus=any&evaluation=any", "`versus`"),
        ("forest.svg?versus=any", "takes no `versus`"),
    ],
)
def test_a_bad_request_names_its_fault(lite, example, path, named):
    assert named in lite.call("GET", f"/models/{example}/plots/{path}", 422)["detail"]


def test_basic_opens_only_plots_and_the_report(lite, example):
    with lite.client() as anyone:
        for path in ("plots/forest.svg", "report"):
            url = f"/models/{example}/{path}"
            answer = anyone.get(url, auth=("", lite.key))
            assert answer.headers["content-security-policy"].startswith("default-src 'none'")
            assert answer.headers["cache-control"] == "no-store"
            assert anyone.get(url).headers["www-authenticate"].startswith("Basic")
            assert anyone.get(url, auth=("", "wrong")).status_code == 401
        assert anyone.get(f"/models/{example}", auth=("", lite.key)).status_code == 401
        assert anyone.delete(f"/models/{example}", auth=("", lite.key)).status_code == 401


@pytest.mark.parametrize(("scope", "status"), [("predict", 403), ("read", 200)])
def test_patients_are_shown_only_to_a_key_that_may_read(lite, example, scope, status):
    key = lite.post("/keys", 201, name=unique("viewer"), scopes=[scope])["key"]

    with lite.client() as browser:
        assert browser.get(f"/models/{example}/plots/surface.svg", auth=("", key)).status_code == status
