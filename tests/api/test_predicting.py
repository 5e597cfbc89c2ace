"""Predictions: what is accepted, what is refused, and what comes with them."""

import csv

import numpy as np
import pytest
from harness.data import PATIENT, as_csv, clinic, estimates, logistic, unique

ADULT = {"age": 55, "ldl": 3.1, "smoker": 1, "ward": "south", "noise": 0}


@pytest.fixture(scope="module")
def model(lite):
    return lite.train(as_csv(clinic()), units={"age": "a", "ldl": "mmol/L"}, ranges={"noise": [-5, 5]})


def test_a_tie_is_not_the_event(service, therapy):
    risk = service.predict(therapy["id"], [PATIENT])[0]["probability"]

    labels = [service.predict(therapy["id"], [PATIENT], threshold=t)[0]["label"] for t in (risk, risk - 1e-9)]

    assert labels == [0, 1]


@pytest.mark.parametrize(
    "spelling",
    [{"ward": " SOUTH "}, {"age": "55.0"}, {"smoker": True}, {"age": {"value": 660, "unit": "mo"}}, {"name": [None]}],
)
def test_another_spelling_gives_the_same_risk(lite, model, spelling):
    assert lite.predict(model["id"], [ADULT | spelling]) == lite.predict(model["id"], [ADULT])


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("age", None, "missing"),
        ("age", "old", "not a number"),
        ("age", True, "not a number"),
        ("age", [55], "quantity"),
        ("age", 1e300, "too large"),
        ("age", {"value": 55, "unit": "kg"}, "cannot be converted"),
        ("age", {"value": 55, "unit": "10*999999999"}, "not a UCUM unit"),
        ("ldl", {"value": 3, "unit": "meq/L"}, "cannot be converted"),
        ("noise", {"value": 1, "unit": "m"}, "no unit"),
        ("smoker", 0.5, "neither 0 nor 1"),
        ("ward", "east", "'north', 'south', 'west'"),
        ("ward", {"code": "south"}, "not one value"),
    ],
)
def test_a_bad_value_is_named_even_when_extrapolating(lite, model, column, value, reason):
    patients = [ADULT, ADULT | {column: value}]

    problem = lite.post("/predict", 422, model=model["id"], patients=patients, extrapolate=True)

    assert [(fault["patient"], fault["column"]) for fault in problem["errors"]] == [(2, column)]
    assert reason in problem["detail"]


def test_a_misspelt_key_gets_a_suggestion(service, therapy):
    detail = service.refusal("/predict", "bad_patients", model=therapy["id"], patients=[{"bdi": 1, "GLU": 1}])

    assert "'bdi' is there. Did you mean 'BDI'?" in detail


def test_unfamiliar_values_are_listed_and_far_ones_refused(lite, model):
    (near,) = lite.predict(model["id"], [ADULT | {"age": 90, "noise": 4.9}])
    assert near["extrapolated"] == ["age", "noise"]

    for far in ({"ldl": 120}, {"age": 5}, {"noise": 5.1}):
        assert "extrapolate" in lite.refusal("/predict", "bad_patients", model=model["id"], patients=[ADULT | far])
        assert lite.predict(model["id"], [ADULT | far], extrapolate=True)[0]["extrapolated"] == list(far)


def test_only_an_explicit_null_is_imputed(lite):
    columns = clinic(2000)
    columns["ldl"][::10] = np.nan
    model = lite.train(as_csv(columns), missing="impute")
    assert (model["n_rows"], model["n_missing"]) == (2000, {"ldl": 200})

    # The data were made with ldl = 3 + 0.02 (age − 55), plus noise.
    gap, expected = lite.predict(model["id"], [ADULT | {"age": 75, "ldl": ldl} for ldl in (None, 3.4)])

    assert gap["imputed"] == ["ldl"]
    assert gap["probability"] == pytest.approx(expected["probability"], abs=0.01)
    assert lite.predict(model["id"], [dict.fromkeys(ADULT)])[0]["imputed"] == list(ADULT)
    for patient in (ADULT | {"ldl": "NA"}, {name: ADULT[name] for name in ADULT if name != "ldl"}):
        assert "ldl" in lite.refusal("/predict", "bad_patients", model=model["id"], patients=[patient])


def test_contributions_are_against_the_average_patient_and_sum(lite, model):
    (prediction,) = lite.predict(model["id"], [ADULT], explain=True)

    explanation = prediction["explanation"]
    assert explanation["contributions"]["age"] == pytest.approx(estimates(model)["age"] * (55 - clinic()["age"].mean()))
    total = explanation["baseline"] + sum(explanation["contributions"].values())
    assert logistic(total) == pytest.approx(prediction["probability"], abs=1e-14)


def test_a_dataset_is_scored_row_by_row_and_as_safe_csv(lite, model):
    columns = {name: [value] * 3 for name, value in ADULT.items()} | {"code": ["007", "=1+1", "x"]}
    columns["ward"][2] = "east"
    body = {"model": model["id"], "dataset": lite.upload(as_csv(columns)), "id_column": "code"}

    first, _, bad = lite.post("/predict", **body)["predictions"]
    rows = list(csv.DictReader(lite.http.post("/predict", json=body, headers={"Accept": "text/csv"}).text.splitlines()))

    assert first == pytest.approx(lite.predict(model["id"], [ADULT])[0] | {"row": 1, "id": "007"})
    assert (bad["row"], bad["probability"], "east" in bad["error"]) == (3, None, True)
    assert [row["code"] for row in rows] == ["007", "'=1+1", "x"]
    assert [row["probability"] for row in rows] == [str(first["probability"])] * 2 + [""]


def test_a_trained_equation_can_be_imported_again(lite):
    model = lite.train(as_csv(clinic()), splines={"age": 4}, interactions=[["age", "ward"]])
    weights = {":".join(reversed(term.split(":"))): value for term, value in estimates(model).items()}
    shape = {"levels": {"ward": ["west", "south", "north"]}, "splines": {"age": model["inputs"][0]["knots"]}}

    imported = lite.post("/models/import", 201, name=unique("again"), outcome="y", coefficients=weights, **shape)

    patients = [ADULT | {"age": age, "ward": ward} for age in (31, 50, 79) for ward in ("north", "west")]
    for copy, original in zip(*(lite.predict(m["id"], patients) for m in (imported, model)), strict=True):
        assert copy == {**original, "probability": pytest.approx(original["probability"]), "lower": None, "upper": None}
    assert "external" in lite.refusal("/evaluate", "not_trained", model=imported["id"])
    assert "Recalibrate" in lite.refusal(
        "/predict", "no_average_patient", model=imported["id"], patients=[ADULT], explain=True
    )


@pytest.mark.parametrize(
    ("equation", "code"),
    [
        ({"coefficients": {"age": 1}}, "no_intercept"),
        ({"coefficients": {"(Intercept)": 0, "sex[m]": 1}}, "unknown_level"),
        ({"coefficients": {"(Intercept)": 0, "sex[m]": 1}, "levels": {"sex": ["f", "m", "x"]}}, "missing_term"),
        ({"coefficients": {"(Intercept)": 0, "a": 1, "a'": 1}}, "unknown_term"),
        ({"coefficients": {"(Intercept)": 0, "a": 1, "b": 1, "a:b": 1, "b:a": 2}}, "unknown_term"),
        ({"coefficients": {"(Intercept)": 0, "a": 1}, "units": {"A": "kg"}}, "unknown_column"),
    ],
)
def test_an_unclear_equation_is_refused(lite, equation, code):
    assert lite.refusal("/models/import", code, name=unique("unclear"), outcome="y", **equation)


@pytest.mark.parametrize("body", [b"", b"[" * 100_000, b'{"model": "a", "patients": [{"x": NaN}]}', b"\xff"])
def test_a_body_that_is_not_json_is_refused(lite, body):
    for path in ("/predict", "/models"):
        assert lite.call("POST", path, 422, content=body)["code"] == "invalid_json"


@pytest.mark.parametrize("fields", [{}, {"patients": PATIENT}, {"patients": [1]}, {"patients": [], "treshold": 0.2}])
def test_a_malformed_request_is_refused(lite, model, fields):
    assert lite.refusal("/predict", "invalid_request", model=model["id"], **fields)
