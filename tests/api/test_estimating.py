"""The lasso, multiple imputation, term tests and sample size, as a caller meets them."""

import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import as_csv, clinic, estimates
from scipy import integrate, stats

from service.stats.splines import spline_basis

PATIENT = {"age": 60, "ldl": 3.1, "smoker": 1, "ward": "south", "noise": 0}


@pytest.fixture(scope="module")
def with_gaps():
    columns, rng = clinic(300), np.random.default_rng(1)
    for name in ("ldl", "ward"):
        columns[name] = np.where(rng.random(300) < 0.25, None, columns[name])
    return as_csv(columns)


def test_a_pooled_model_is_stored_tested_served_and_validated(service, with_gaps):
    model = service.train(with_gaps, missing="multiple", imputations=5)
    assert (model["n_rows"], model["imputations"], model["interval_method"]) == (300, 5, "pooled")

    tests = service.get(f"/models/{model['id']}/terms")
    by_name = {test["predictor"]: test for test in tests["terms"]}
    assert (tests["test"], by_name["ward"]["df"]) == ("pooled_wald", 2)
    assert by_name["ldl"]["p_value"] == pytest.approx(estimates(model, "p_value")["ldl"])

    full, partial = service.predict(model["id"], [PATIENT, PATIENT | {"ldl": None, "ward": None}])
    assert partial["imputed"] == ["ldl", "ward"]
    assert partial["upper"] - partial["lower"] > full["upper"] - full["lower"]
    assert "Every value" in service.refusal(
        "/predict", "bad_patients", model=model["id"], patients=[dict.fromkeys(PATIENT)]
    )
    result = service.post("/evaluate", model=model["id"], repeats=1)
    assert (result["method"], result["metrics"]["auc"]) == ("kfold", pytest.approx(0.75, abs=0.1))


def test_a_missing_date_is_drawn_near_the_date_that_it_follows(lite):
    rng = np.random.default_rng(0)
    admitted, stay = np.datetime64("2015-01-01") + rng.integers(0, 3000, 2000), rng.integers(1, 20, 2000)
    columns = {"admitted": admitted.astype(str), "y": (rng.logistic(size=2000) < 0.2 * (stay - 10)).astype(int)}
    columns["left"] = np.where(rng.random(2000) < 0.3, None, (admitted + stay).astype(str))
    columns["kind"] = np.where(rng.random(2000) < 0.1, None, "acute")
    options = {"derive": {"stay": "days(admitted, left) * (kind == 'acute')"}, "predictors": ["stay"], "as_is": True}
    model = lite.train(as_csv(columns), missing="multiple", imputations=5, **options)
    assert estimates(model)["stay"] == pytest.approx(0.2, abs=0.03)
    (found,) = lite.predict(model["id"], [{"admitted": "2016-05-01", "left": None, "kind": "acute"}])
    assert (found["probability"], found["upper"]) == (pytest.approx(0.5, abs=0.05), pytest.approx(0.9, abs=0.05))


def test_what_needs_one_fit_names_multiple_imputation(lite, with_gaps):
    model = lite.train(with_gaps, missing="multiple", imputations=2)
    assert "multiple" in lite.refusal("/compare", "conflicting_options", model=model["id"])
    assert "multiple" in lite.get(f"/models/{model['id']}/likelihood", 422)["detail"]
    request = {"dataset": model["dataset"], "outcome": "y", "missing": "multiple", "solver": "gradient"}
    assert "multiple" in lite.refusal("/models", "invalid_request", **request)


def test_the_lasso_takes_only_what_it_keeps_and_gives_no_intervals(lite):
    model = lite.train(as_csv(clinic(300)), estimator="lasso", penalty=35, keep=["noise"])
    assert model["predictors"] == [entry["name"] for entry in model["inputs"]] == ["age", "ldl", "noise"]
    assert set(estimates(model, "p_value").values()) == set(estimates(model, "lower").values()) == {None}
    (found,) = lite.predict(model["id"], [{"age": 60, "ldl": 3, "noise": 0}])
    assert found["lower"] is None
    assert lite.get(f"/models/{model['id']}/terms", 422)["code"] == "no_tests"


@pytest.mark.parametrize("pair", [["age", "ward"], ["ward", "age"]])
def test_a_spline_is_tested_against_a_straight_line_with_its_interaction(lite, pair):
    columns, knots = clinic(400), [35, 50, 60, 75]
    model = lite.train(as_csv(columns), predictors=["age", "ward"], splines={"age": knots}, interactions=[pair])
    wards = np.c_[np.ones(400), columns["ward"] == "south", columns["ward"] == "west"]
    curved, straight = (
        sm.Logit(columns["y"], np.hstack([wards, *(wards * term[:, None] for term in terms.T)])).fit(disp=0).llf
        for terms in (spline_basis(columns["age"], knots), columns["age"][:, None])
    )
    age, ward, _ = lite.get(f"/models/{model['id']}/terms")["terms"]
    assert (age["nonlinear"]["df"], age["nonlinear"]["chi2"]) == (6, pytest.approx(2 * (curved - straight), abs=1e-5))
    assert ward["nonlinear"] is None


def test_noise_is_never_a_sufficient_sample_and_is_called_noise(lite):
    rng = np.random.default_rng(0)
    columns = {f"v{j}": rng.normal(size=3000).round(3) for j in range(10)}
    model = lite.train(as_csv(columns | {"y": rng.integers(0, 2, 3000)}))
    size, (warning,) = model["sample_size"], [own for own in model["warnings"] if own["code"] == "small_sample"]
    assert size["required"] < size["n_patients"]
    assert (size["sufficient"], size["has_signal"]) == (False, False)
    assert size["expected_shrinkage"] == pytest.approx(max(1 - 10 / model["fit"]["chi2"], 0))
    assert "no signal" in warning["detail"]


def test_weighted_patients_count_as_their_effective_number(lite):
    weights = np.tile([1, 1, 1, 9], 250)
    size = lite.train(as_csv(clinic(1000) | {"w": weights}), weights="w")["sample_size"]
    assert (size["n_patients"], size["n_effective"]) == (1000, pytest.approx(weights.sum() ** 2 / (weights @ weights)))


def test_a_study_is_planned_from_r2_or_auc(lite):
    # Riley et al., BMJ 2020;368:m441, the example of Chagas disease.
    assert lite.post("/sample-size", parameters=24, prevalence=0.174, r2=0.288)["required"] == 662

    def log_likelihood(score):
        events, others = 0.3 * stats.norm.pdf(score, 2**0.5 * stats.norm.ppf(0.8)), 0.7 * stats.norm.pdf(score)
        return sum(density * np.log(density / (events + others)) for density in (events, others))

    gain = integrate.quad(log_likelihood, -10, 10)[0] + stats.entropy([0.3, 0.7])
    assert lite.post("/sample-size", parameters=10, prevalence=0.3, auc=0.8)["r2"] == pytest.approx(
        -np.expm1(-2 * gain)
    )
    assert "at most 0.603" in lite.refusal("/sample-size", "invalid_request", parameters=5, prevalence=0.174, r2=0.7)
    lite.refusal("/sample-size", "invalid_request", parameters=5, prevalence=0.2, r2=0.1, auc=0.7)
