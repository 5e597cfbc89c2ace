"""The report, as text and in a browser."""

import base64
import hashlib
import html
import json
import re
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import THERAPY, as_csv, clinic, logistic, unique
from harness.service import ROOT

CURVES = ["roc", "calibration", "decision_curve"]


def page_of(service, model):
    response = service.http.get(f"/models/{model}/report")
    assert response.status_code == 200, response.text
    return response.text


def words(markup):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL)).split())


def part(page, pattern):
    return words(re.search(pattern, page, re.DOTALL)[1])


def section(page, name):
    return part(page, rf'<section id="{name}">(.*?)</section>')


@pytest.fixture(scope="module")
def example(lite):
    return lite.train(THERAPY, "RES")


def test_the_report_gives_the_examples_figures_and_no_patients_row(lite, example):
    page = page_of(lite, example["id"])
    pictures = [base64.b64decode(found).decode() for found in re.findall(r'base64,([^"]+)', page)]

    for expected in (
        "34 with the event, and 26 without",
        "L = 5.99605 − 2.56897 × BDI − 1.55813 × GLU",
        "0.077 (0.019 to 0.32)",
        "Sensitivity events found 82%",
        "Specificity non-events cleared 58%",
        "† From stratified k-fold",
        "378 patients needed",
        hashlib.sha256(THERAPY).hexdigest(),
        "TRIPOD+AI: what you must still write",
    ):
        assert expected in words(page)
    assert len(pictures) == 5
    assert not any("Patient with" in picture for picture in pictures)
    assert not any(cell[:6] in words(page) for cell in re.findall(r"\d\.\d{6,}", THERAPY.decode()))
    assert lite.get("/audit", resource=example["dataset"], kind="read")["total"] == 0
    assert lite.get("/evaluations", model=example["id"])["total"] == 0


def test_the_printed_equation_and_recipe_give_the_model_back(lite):
    columns = clinic(150)
    columns["age"] = columns["age"] + 1e5  # Its term and the intercept nearly cancel.
    model = lite.train(
        as_csv(columns), splines={"ldl": 3}, interactions=[["age", "ward"]], predictors=["age", "ldl", "ward"]
    )
    page, patient = page_of(lite, model["id"]), {"age": 100_070, "ldl": 3.9, "ward": "south"}

    first, middle, last = map(float, re.search(r"knots of ldl are (\S+), (\S+), (\S+)\. ", words(page)).groups())
    a, b, c = np.maximum(patient["ldl"] - np.array([first, middle, last]), 0) ** 3
    cubic = (a - b * (last - first) / (last - middle) + c * (middle - first) / (last - middle)) / (last - first) ** 2
    values = patient | {"ldl'": cubic, "ward[south]": 1, "ward[west]": 0}
    equation = part(page, r'id="log-odds">(.*?)</p>').replace("−", "-")
    logit = float(equation.split()[2]) + sum(
        float(sign + number) * np.prod([values[factor] for factor in term.split(":")])
        for sign, number, term in re.findall(r"([-+]) (\S+) × (\S+)", equation)
    )
    again = lite.post("/models", 201, dataset=model["dataset"], **json.loads(part(page, r"<pre>(.*?)</pre>")))

    assert logistic(logit) == pytest.approx(lite.predict(model["id"], [patient])[0]["probability"], abs=1e-4)
    assert again["coefficients"] == model["coefficients"]


@pytest.mark.parametrize("name", ["offset", "dates", "imported derived"])
def test_the_worked_example_is_what_predict_gives(lite, unusual, name):
    example = part(page_of(lite, unusual(name)), r'id="example">(.*?)</p>').replace("−", "-")
    patient = dict(re.findall(r"(\w+) = ([-\d.]+)", example.partition(" has ")[0]))

    (risk,) = lite.predict(unusual(name), [patient], extrapolate=True)

    assert logistic(float(re.search(r"L = (\S+),", example)[1])) == pytest.approx(risk["probability"], rel=1e-3)


def test_a_spline_has_its_overall_test_and_no_test_of_single_terms(lite):
    columns = clinic(200)
    model = lite.train(as_csv(columns), predictors=["age"], splines={"age": [40, 55, 70]})
    a, b, c = np.maximum(columns["age"] - np.array([[40], [55], [70]]), 0) ** 3
    reference = sm.Logit(columns["y"], np.column_stack([np.ones(200), columns["age"], a - 2 * b + c])).fit(disp=False)
    chi2 = reference.wald_test(np.eye(3)[1:], scalar=True).statistic

    shown = section(page_of(lite, model["id"]), "model")

    assert f"age{chi2:.1f}2 <0.001 {reference.pvalues[2]:.3f}" in shown
    assert re.search(r"age, spline term 1\S+ \S+ – –", shown)


@pytest.fixture(scope="module")
def validated(lite):
    """A model with every kind of evidence, revised afterwards to have long labels."""
    columns, new = clinic(300) | {"site": np.arange(300) % 5}, clinic(200, 1)
    new["y"] = np.where(np.arange(200) < 40, np.nan, np.maximum(new["y"], np.arange(200) % 2))
    model = lite.train(as_csv(columns), predictors=["age", "ldl", "ward"], splines={"age": 3})["id"]
    dataset = lite.upload(as_csv(new), name="other-hospital")
    external = lite.post("/evaluate", model=model, dataset=dataset, include=CURVES, subgroups=["ward"], as_is=True)
    lite.post("/evaluate", model=model, centre="site")
    labels = {"y": "Death from any cause in hospital", "ldl": "Low_density_lipoprotein_cholesterol_at_the_first_visit"}
    revised = lite.post(f"/models/{model}/revise", 201, labels=labels)["id"]
    return SimpleNamespace(id=revised, page=page_of(lite, revised), external=external)


def test_the_strongest_evidence_leads_with_its_calibration_and_its_losses(validated):
    page, external, ages = validated.page, validated.external, clinic(300)["age"]
    glance, patients = section(page, "glance"), section(page, "patients")

    assert "External validation, on the dataset other-hospital" in glance
    assert f"Observed ÷ expected{external['metrics']['observed_expected']:.2f}" in glance
    assert "Its risks were too low" in glance
    assert "40 of 200 eligible rows were dropped" in glance
    assert "threshold" not in glance
    assert "200 in the dataset − 40 Outcome not known 160 used to validate" in patients
    assert patients.count("age {:.3g} ({:.3g} to {:.3g})".format(*np.quantile(ages, [0.5, 0.25, 0.75]))) == 2
    assert "Expected in a new centre" in section(page, "validation")


def test_the_reports_range_of_thresholds_can_be_set(lite, validated):
    page = lite.http.get(f"/models/{validated.id}/report", params={"x_min": 0.3, "x_max": 0.4}).text

    thresholds = [float(found) for found in re.findall(r"<tr><th>([\d.]+)%</th>", page)]

    assert (min(thresholds), max(thresholds)) == (30, 40)
    lite.get(f"/models/{validated.id}/report", 422, x_min=0.4, x_max=0.3)


MEASURE_LAYOUT = r"""() => {
  const width = document.documentElement.clientWidth, sizes = [], cut = [];
  for (const element of document.querySelectorAll("main *")) {
    const box = element.getBoundingClientRect();
    if (!box.width) continue;
    const overflows = element.matches(":is(td, th, pre):not(.bars)") && element.scrollWidth > element.clientWidth + 1;
    if (box.left < -1 || box.right > width + 1 || overflows) cut.push(element.outerHTML);
    if (element.textContent.trim()) sizes.push(parseFloat(getComputedStyle(element).fontSize));
  }
  const inPlots = [...document.images].flatMap((image) => {
    const svg = atob(image.src.split(",")[1]), scale = image.width / parseFloat(svg.match(/viewBox="0 0 (\S+)/)[1]);
    return [...svg.matchAll(/font(?:-size)?: (?:\d+ )?([\d.]+)px/g)].map((found) => found[1] * scale);
  });
  return { cut, text: Math.min(...sizes), plots: [Math.min(...inPlots), Math.max(...inPlots)] };
}"""
A4_TEXT_PIXELS = round((210 - 2 * 17) / 25.4 * 96)
SIX_POINTS = 8


@pytest.mark.parametrize(("media", "width", "least"), [("screen", 390, 10), ("print", A4_TEXT_PIXELS, SIX_POINTS)])
def test_nothing_is_cut_or_tiny_on_a_phone_or_on_a4(browser, validated, media, width, least):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    page.set_content(validated.page)

    layout = page.evaluate(MEASURE_LAYOUT)

    assert layout["cut"] == []
    assert layout["text"] >= least
    assert least <= layout["plots"][0] <= layout["plots"][1] < 18


def test_stored_evaluations_appear_and_outlive_the_data(service):
    model, new = (
        service.train(as_csv(clinic(100))),
        clinic(90, 1) | {"site": ["tiny"] * 3 + ["mid"] * 27 + ["large"] * 60},
    )
    dataset = service.upload(as_csv(new), name="next-year")
    test = service.post(
        "/evaluate", model=model["id"], method="external", dataset=dataset, subgroups=["site"], include=CURVES
    )
    unfair = service.post("/evaluate", model=model["id"], method="external", dataset=model["dataset"])
    own = service.post("/evaluate", model=model["id"])
    service.delete(f"/datasets/{model['dataset']}")

    page = page_of(service, model["id"])

    assert f"(AUC){test['metrics']['auc']:.2f}" in section(page, "glance")
    assert [found["id"] in page for found in (test, own, unfair)] == [True, True, False]
    assert ">large<" in page
    assert ">tiny<" not in page
    assert 'alt="Calibration plot"' in page


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one predictor", "At a threshold of 0% it found 100%"),
        ("only categorical", "A term x[a] is 1 if x is a"),
        ("separated", "it needs at least two patients with each outcome"),
        ("no predictor", "gives everyone the same probability of y = 1: 50%"),
        ("imported", "It has not been validated here"),
        ("recalibrated", "its log-odds are multiplied by 1,"),
        ("deleted", "the dataset was deleted"),
        ("wide", "a ridge penalty of 100"),
        ("derived", "We derived capped as min(age, 60), squared as age ** 2"),
        ("dates", "years, per 10|born a date|years 58."),
        ("offset", "a fixed coefficient of 1|We forced ldl to stay|Akaike"),
        ("only an offset", "+ 1 × prior"),
        ("censored", "Probability of y = 1 within 365 days|Kaplan–Meier|weights in weight|clustered by patient"),
        ("counts", "“999” was treated as missing|included if age > 35|outside 2 to 4|one was kept|patients in n"),
        ("lasso", "a lasso penalty of 8|The penalty removed|no standard errors|single imputation"),
        ("multiple", "multiply imputed 2 times|Rubin's rules"),
        ("rare level", "the equation lacks 1 term|Firth's penalised likelihood"),
        ("revised", "Probability of Stroke|Age at entry, per 10|This is not the live version"),
        ("moved", "trained on another installation|the dataset is on another installation"),
        ("imported derived", "log_ldl = log(ldl)|points, per 1"),
        ("imported with ranges", "age: 72 vs 55"),
    ],
)
def test_every_kind_of_model_has_a_report(lite, unusual, name, expected):
    shown = words(page_of(lite, unusual(name)))

    assert [phrase for phrase in expected.split("|") if phrase not in shown] == []
    assert not re.search(r"\b(None|nan|inf)\b", shown)


def test_the_models_that_the_first_release_stored_have_reports_and_plots(start_service, tmp_path):
    with closing(sqlite3.connect(tmp_path / "stored.db")) as database:
        database.executescript((ROOT / "tests" / "data" / "stored" / "database.sql").read_text())
    service = start_service(database_url=f"sqlite:///{tmp_path / 'stored.db'}")

    shown = words(page_of(service, "rich"))

    for expected in ("Table 1. The patients, by outcome", "No predictor was missing", "Each predictor as a whole"):
        assert expected in shown
    assert "Observed share" in service.http.get("/models/firth/plots/curve.svg").text


def test_an_equation_that_is_judged_at_a_horizon_names_it(lite):
    model = lite.post("/models/import", 201, name=unique("by"), outcome="y", coefficients={"(Intercept)": -3, "ldl": 1})
    dataset = lite.upload(as_csv(clinic(80) | {"t": 1 + np.arange(80) % 9}), name="followed")
    lite.post("/evaluate", model=model["id"], dataset=dataset, follow_up={"time": "t", "horizon": 5})

    assert "followed, for events by the time 5" in section(page_of(lite, model["id"]), "glance")


def test_a_browser_shows_and_prints_it_with_nothing_else(browser, lite):
    columns, name = clinic(60), '<img src="x"> <b>dose</b>'
    model = lite.train(as_csv({name: columns["age"], "y": columns["y"]}))["id"]
    context = browser.new_context(http_credentials={"username": "me", "password": lite.key})
    page, fetched, complaints = context.new_page(), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(f"{lite.url}/models/{model}/report")

    assert name in page.inner_text("#log-odds")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert page.evaluate("getComputedStyle(document.querySelector('.tiles')).display") == "flex"
    assert {url for url in fetched if not url.startswith("data:")} == {page.url}
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.goto(f"{lite.url}/models/{model}/plots/curve.svg")
    assert name in page.evaluate("document.documentElement.textContent")
    assert not [complaint for complaint in complaints if "Content Security Policy" in complaint]
