"""Models with a horizon, labels, derived columns and dates, as record systems meet them."""

import math

import pytest
from harness.data import logistic, unique
from harness.fhir import LOINC, bundle, heart_record, valid

AGE = {"source": "age"}
LDL = {"source": "observation", "codes": [f"{LOINC}|18262-6"], "unit": "mg/dL"}


def imported(service, coefficients, **equation):
    name = unique("study")
    service.post(
        "/models/import", 201, name=name, outcome="y", coefficients={"(Intercept)": -2} | coefficients, **equation
    )
    return name


def with_horizon(service, horizon, unit):
    follow_up = {"time": "t", "horizon": horizon}
    return imported(
        service, {"age": 0.01}, follow_up=follow_up, units={"t": unit} if unit else {}, labels={"age": "Age"}
    )


def bind(service, name, predictors, status=200, **binding):
    body = {"outcome_text": "Relapse", "predictors": predictors} | binding
    return service.call("PUT", f"/models/{name}/fhir", status, json=body)


def assess(service, name, *resources, status=200):
    query = {"model": name, "as_of": "2026-06-01"}
    return valid(service.call("POST", "/fhir/RiskAssessment/$predict", status, json=bundle(*resources), params=query))


def card(service, name):
    call = {"hook": "patient-view", "hookInstance": "1", "context": {"patientId": "example-2"}}
    return service.post(f"/cds-services/{name}", **call, prefetch={"patient": heart_record()[0]})["cards"][0]


@pytest.mark.parametrize(
    ("horizon", "unit", "binding", "words", "end"),
    [
        (5, "a", {}, "Relapse within 5 years", "2031-06-01"),
        (5, None, {"horizon_days": 1825}, "Relapse within 5 years", "2031-05-31"),
        (6, "mo", {"horizon_days": 180}, "Relapse within 6 months", "2026-11-28"),
        (30, "d", {"outcome_text": "Death within 30 days"}, "Death within 30 days", "2026-07-01"),
    ],
)
def test_answers_name_the_horizon_and_use_the_labels(lite, horizon, unit, binding, words, end):
    name = with_horizon(lite, horizon, unit)
    bind(lite, name, {"age": AGE}, **binding)

    found, shown = assess(lite, name, *heart_record()), card(lite, name)

    assert found["prediction"][0]["outcome"]["text"] == words
    assert found["prediction"][0]["whenPeriod"] == {"start": "2026-06-01", "end": end}
    assert found["basis"][0]["display"] == "Age: 61 years"
    assert shown["summary"].startswith(f"{words}: ")
    assert "| Age | " in shown["detail"]


@pytest.mark.parametrize(
    ("horizon", "unit", "days", "cause"),
    [
        (5, "a", 3652, "within 5 years"),
        (30, "d", 31, "within 30 days"),
        (5, None, 3652, "any usual unit"),
        (5, None, None, "lifetime"),
    ],
)
def test_a_binding_cannot_misstate_the_horizon(lite, horizon, unit, days, cause):
    assert cause in bind(lite, with_horizon(lite, horizon, unit), {"age": AGE}, 422, horizon_days=days)["detail"]


def test_sources_give_raw_inputs_and_an_expression_may_do_without_one(lite):
    name = imported(lite, {"x": 0.1, "age": 0.01}, derive={"x": "0 if missing(ldl) else log(ldl)"})
    assert "'x' is not one of the model's inputs" in bind(lite, name, {"x": LDL, "age": AGE}, 422)["detail"]
    bind(lite, name, {"ldl": LDL, "age": AGE})

    risks = [assess(lite, name, *heart_record(*without))["prediction"][0] for without in ([], ["ldl"])]

    expected = [100 * logistic(-2 + 0.61 + 0.1 * x) for x in (math.log(155), 0)]
    assert [own["probabilityDecimal"] for own in risks] == pytest.approx(expected)


def test_an_expression_that_needs_a_missing_input_gives_no_risk(lite):
    name = imported(lite, {"x": 0.1}, derive={"x": "log(ldl)"}, labels={"ldl": "LDL cholesterol"})
    bind(lite, name, {"ldl": LDL})
    (issue,) = assess(lite, name, *heart_record("ldl"), status=422)["issue"]
    assert issue["diagnostics"].startswith("'ldl' (LDL cholesterol): There is no usable Observation")


def test_dates_come_from_the_birth_and_the_assessment(lite):
    name = imported(lite, {"x": 1e-4}, derive={"x": "days(born, seen)"})
    assert "source `date`" in bind(lite, name, {"born": AGE, "seen": AGE}, 422)["detail"]
    bind(lite, name, {"born": {"source": "date", "of": "birth"}, "seen": {"source": "date", "of": "assessment"}})
    found = assess(lite, name, heart_record()[0] | {"birthDate": "2025-06-01"})
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(100 * logistic(-2 + 0.0365))
