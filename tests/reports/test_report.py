"""The report, as text and in a browser."""

import base64
import hashlib
import html
import json
import re

import numpy as np
import pytest
from harness.data import THERAPY, as_csv, clinic, logistic

CURVES = ["roc", "calibration", "decision_curve"]


def page_of(service, model):
    response = service.http.get(f"/models/{model}/report")
    assert response.status_code == 200, response.text
    return response.text


def words(markup):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL)).split())


def part(page, pattern):
    return words(re.search(pattern, page, re.DOTALL)[1])


@pytest.fixture(scope="module")
def example(lite):
    return lite.train(THERAPY, "RES")


def test_the_report_gives_the_examples_figures_and_no_patients_row(lite, example):
    page = page_of(lite, example["id"])
    pictures = [base64.b64decode(found).decode() for found in re.findall(r'base64,([^"]+)', page)]

    for expected in (
        "34 with RES = 1, and 26 with RES = 0",
        "L = 5.99605 − 2.56897 × BDI − 1.55813 × GLU",
        "0.077 (0.019 to 0.32)",
        "it found 82% of those with the event, and rightly cleared 58% of those without",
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

    assert f"In the dataset next-year its AUC was {test['metrics']['auc']:.2f}." in words(page)
    assert [found["id"] in page for found in (test, own, unfair)] == [True, True, False]
    assert ">large<" in page
    assert ">tiny<" not in page
    assert 'alt="Calibration plot"' in page


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one predictor", "when that probability is above 0%"),
        ("only categorical", "A term x[a] is 1 if x is a"),
        ("separated", "it needs at least two patients with each outcome"),
        ("no predictor", "gives everyone the same probability of y = 1: 50%"),
        ("imported", "It has not been validated here"),
        ("recalibrated", "its log-odds are multiplied by 1,"),
        ("deleted", "the dataset was deleted"),
        ("wide", "a ridge penalty of 100"),
    ],
)
def test_every_kind_of_model_has_a_report(lite, unusual, name, expected):
    shown = words(page_of(lite, unusual(name)))

    assert expected in shown
    assert not re.search(r"\b(None|nan|inf)\b", shown)


def test_a_browser_shows_and_prints_it_with_nothing_else(browser, lite):
    columns, name = clinic(60), '<img src="x"> <b>dose</b>'
    model = lite.train(as_csv({name: columns["age"], "y": columns["y"]}))["id"]
    context = browser.new_context(http_credentials={"username": "me", "password": lite.key})
    page, fetched, complaints = context.new_page(), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(f"{lite.url}/models/{model}/report")

    assert name in page.inner_text("#log-odds")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    assert page.evaluate("getComputedStyle(document.querySelector('.tiles')).display") == "flex"
    assert {url for url in fetched if not url.startswith("data:")} == {page.url}
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 7
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.goto(f"{lite.url}/models/{model}/plots/curve.svg")
    assert name in page.evaluate("document.documentElement.textContent")
    assert not [complaint for complaint in complaints if "Content Security Policy" in complaint]
