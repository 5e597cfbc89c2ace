"""Predictions: what is accepted, what is refused, and what comes with them."""

import codecs
import csv
import json

import numpy as np
import pytest
from harness.data import PATIENT, as_csv, clinic, estimates, logistic, unique
from hypothesis import given, settings
from hypothesis import strategies as st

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


CELLS = st.sampled_from([None, True, 0, 1, 1.0, 55, 3.5, 2**53 + 1, 10**30, "1", "south", "NA", [], {"value": 1}])


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from([*ADULT, "model", "other"]), CELLS, max_size=2), st.booleans())
def test_a_long_body_is_read_as_a_short_one(lite, model, change, model_last):
    fields = [("model", model["id"]), ("threshold", None), ("patients", [ADULT] * 9 + [ADULT | change])]
    body = json.dumps(dict(fields[::-1] if model_last else fields))

    short, long = (lite.http.post("/predict", content=body + " " * padding) for padding in (0, 5000))

    assert (long.status_code, long.json()) == (short.status_code, short.json())


def test_a_patient_s_own_field_is_not_taken_for_the_model(lite, model):
    other = lite.train(as_csv(clinic()), predictors=["ldl", "age"])["id"]
    expected = [lite.predict(own, [ADULT] * 100) for own in (model["id"], other)]

    assert (
        lite.post("/predict", patients=[ADULT | {"model": other}] * 100, model=model["id"])["predictions"]
        == expected[0]
    )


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
    assert lite.predict(model["id"], [dict.fromkeys(ADULT) | {"noise": 0}])[0]["imputed"] == list(ADULT)[:-1]
    assert "Every value" in lite.refusal("/predict", "bad_patients", model=model["id"], patients=[dict.fromkeys(ADULT)])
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


def test_a_long_dataset_is_scored_in_blocks_with_where_and_derive(lite):
    equation = {"outcome": "y", "coefficients": {"(Intercept)": -1, "kg": 0.02}, "ranges": {"kg": [0, 100]}}
    model = lite.post("/models/import", 201, name=unique("kg"), **equation)["id"]
    grams, names = np.arange(50_000) * 2 + 10, [f"p{i}" for i in range(49_999)] + ["Zoë"]
    dataset = lite.upload(as_csv({"kg": grams, "name": names}))
    body = {"model": model, "dataset": dataset, "id_column": "name", "derive": {"kg": "kg / 1000"}, "where": "kg > 1"}
    kept = np.flatnonzero(grams > 1000)
    expected = np.where(grams <= 100_000, logistic(-1 + 0.02 * grams / 1000), np.nan)[kept]

    found = lite.post("/predict", **body)["predictions"]
    content = lite.http.post("/predict", json=body, headers={"Accept": "text/csv"}).content

    assert content.startswith(codecs.BOM_UTF8)
    for rows in (found, list(csv.DictReader(content.decode("utf-8-sig").splitlines()))):
        assert [int(row["row"]) for row in rows] == (kept + 1).tolist()
        assert [row.get("id") or row["name"] for row in rows] == [names[i] for i in kept]
        np.testing.assert_allclose([float(row["probability"] or "nan") for row in rows], expected, rtol=1e-12)
        assert "outside 0 to 100" in rows[-1]["error"]
    assert "`dataset`" in lite.refusal("/predict", "invalid_request", model=model, patients=[], where="kg > 1")


def test_every_protocol_takes_raw_inputs_and_names_the_horizon(lite):
    rng = np.random.default_rng(0)
    start = np.datetime64("2020-01-01") + rng.integers(0, 300, 400)
    columns = {"sbp": rng.integers(90, 190, 400), "born": start - rng.integers(9000, 30000, 400), "seen": start}
    columns = {name: own.astype(str) for name, own in columns.items()}
    columns |= {"days": rng.integers(1, 900, 400), "y": rng.integers(0, 2, 400)}
    study = {"derive": {"capped": "min(sbp, 120)", "age": "days(born, seen) / 365"}, "units": {"days": "d"}}
    model = lite.train(as_csv(columns), follow_up={"time": "days", "horizon": 365}, as_is=True, **study)
    patient, path = {"sbp": 180, "born": "1960-05-01", "seen": "2020-05-01"}, f"/v2/models/{model['name']}"

    answer = lite.post("/predict", model=model["id"], patients=[patient, patient | {"sbp": 120}], subjects=["a", "b"])
    declared = lite.get(path)["inputs"]
    inferred = lite.post(
        f"{path}/infer", inputs=[own | {"shape": [1], "data": [patient[own["name"]]]} for own in declared]
    )

    raw, capped = answer["predictions"]
    assert raw["probability"] == capped["probability"] == inferred["outputs"][0]["data"][0]
    assert lite.get(f"/predictions/{raw['id']}")["inputs"] == patient
    assert {own["name"]: own["datatype"] for own in declared} == {"sbp": "FP64", "born": "BYTES", "seen": "BYTES"}
    assert inferred["parameters"] == {"horizon": 365, "horizon_unit": "d"}
    assert inferred["parameters"].items() <= answer.items()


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
