"""Missing values, from a table to the risks that are served and validated."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from harness.data import logistic
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.errors import Unusable
from service.modeling.explore.terms import term_tests
from service.modeling.fit.recalibration import RecalibrationOptions, recalibrate
from service.modeling.fit.training import candidate_cohort, train
from service.modeling.predict.patients import from_table
from service.modeling.predict.prediction import predictions
from service.modeling.predict.scoring import score
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Recipe
from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.settings import Limits
from service.tables.table import Numbers, Table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table_of(**columns):
    return Table(Numbers(name, np.array(values, float)) for name, values in columns.items())


def trained(table, **options):
    return train(table, Recipe(**{"outcome": "y", "missing": "multiple", "as_is": True} | options), Work(Limits()))


def scored(model, table, **options):
    return score(model, from_table(model.design, table), extrapolate=True, **options)


def estimates(model):
    return np.array([coefficient.estimate for coefficient in model.summary.coefficients])


def without(values, share, rng):
    return np.where(rng.random(len(values)) < share, np.nan, values)


def two_normals(n, seed=0):
    """`a` has the mean 0.6 b and the standard deviation 0.8, given `b`. It is missing in 40% of the rows."""
    rng = np.random.default_rng(seed)
    b = rng.normal(size=n)
    a = 0.6 * b + 0.8 * rng.normal(size=n)
    return table_of(a=without(a, 0.4, rng), b=b, y=rng.logistic(size=n) < 2 * a + b - 1)


def test_draws_recover_a_curve_an_interaction_a_logarithm_a_level_and_an_offset():
    rng, n = np.random.default_rng(0), 6000
    a, b, log_c, prior = rng.normal(size=(4, n))
    ward = rng.integers(0, 3, n)
    y = rng.logistic(size=n) < 0.7 * a * a + 0.8 * a * b + log_c + 1.2 * (ward == 2) + prior - 1.5
    complete = {"a": a, "c": np.exp(log_c), "ward": ward, "prior": prior}
    gaps = {name: without(values, 0.15 + 0.2 * y, rng) for name, values in complete.items()}
    options = {"derive": {"a2": "a * a", "log_c": "log(c)"}, "categorical": ["ward"], "offset": "prior"}
    options |= {"predictors": ["a", "a2", "b", "log_c", "ward"], "interactions": [("a", "b")], "imputations": 5}

    found = estimates(trained(table_of(**gaps, b=b, y=y), **options))

    x = np.c_[np.ones(n), a, a * a, b, log_c, ward == 1, ward == 2, a * b]
    # Over seeds, the gaps move no estimate by a standard deviation of more than 0.06.
    assert_allclose(found, sm.Logit(y, x, offset=prior).fit(disp=0).params, atol=0.2)


def test_a_served_risk_is_the_mean_over_the_gap_whatever_the_batch():
    model, b = trained(two_normals(5000), imputations=3), np.array([-1.5, 0, 1])
    intercept, slope_a, slope_b = estimates(model)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    logits = intercept + slope_a * (0.6 * b[:, None] + 0.8 * nodes) + slope_b * b[:, None]

    together = scored(model, table_of(a=[np.nan] * 3 + [1], b=[*b, np.nan]))

    assert_allclose(together.probability[:3], np.average(logistic(logits), axis=1, weights=weights), atol=0.015)
    alone = scored(model, table_of(a=[np.nan], b=b[1:2]))
    assert_allclose([alone.probability[0], alone.upper[0]], [together.probability[1], together.upper[1]], 1e-12)


def test_the_interval_round_an_imputed_value_adds_its_conditional_variance():
    model = trained(two_normals(3000), missing="impute")
    (of_a, between), (_, of_b) = model.design.imputer.covariance
    gap = scored(model, table_of(a=[np.nan], b=[0.3]))
    measured = scored(model, table_of(a=gap.values[0], b=[0.3]))

    def variance(scores):
        return ((np.log(scores.upper / (1 - scores.upper)) - scores.logit)[0] / 1.959964) ** 2

    assert gap.probability == pytest.approx(measured.probability)
    added = estimates(model)[1] ** 2 * (of_a - between**2 / of_b)
    assert variance(gap) == pytest.approx(variance(measured) + added, rel=0.01)


def test_a_recalibrated_model_serves_the_risks_that_were_recalibrated():
    model, new = trained(two_normals(500), imputations=3), two_normals(800, seed=1)
    new = table_of(a=new["a"].values + 1, b=new["b"].values, y=new["y"].values)
    options = RecalibrationOptions(method="intercept_slope", as_is=True)
    updated = recalibrate(model, "m@1", new, options, Work(Limits()))
    expected = sm.Logit(new["y"].values, sm.add_constant(scored(model, new).logit)).fit(disp=0).predict()
    assert_allclose(scored(updated, new).probability, expected, atol=1e-7)


@pytest.mark.parametrize("options", [{"select": "backward"}, {"estimator": "lasso", "penalty": 60}])
def test_once_an_input_is_dropped_the_fit_and_the_folds_use_the_imputer_that_is_served(options):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=900) + 0.6 * rng.normal(size=(2, 900))
    table = table_of(a=without(first, 0.33, rng), b=second, y=rng.logistic(size=900) < 1.5 * first)
    model = trained(table, missing="impute", **options)
    assert model.design.input_names == ["a"]

    served = scored(model, table, for_validation=True).logit
    filled = np.nan_to_num(table["a"].values, nan=model.design.imputer.mean[0])
    refitted = trained(table_of(a=filled, y=table["y"].values), missing="drop", **options)
    assert_allclose(estimates(model), estimates(refitted), atol=1e-7)
    assert_allclose(served, estimates(model)[0] + estimates(model)[1] * filled, atol=1e-9)
    resampler = Resampler.of(candidate_cohort(model, table), model.summary.recipe, Work(Limits()))
    assert_allclose(resampler.logits, served, atol=1e-9)


def test_a_held_out_outcome_changes_no_risk_in_its_fold():
    table = two_normals(150)
    model, folds = trained(table, imputations=3), np.where(np.arange(150) < 30, 0, -1)[None]
    cohort = candidate_cohort(model, table)

    def held_out(y):
        return (
            Resampler.of(replace(cohort, y=y), model.summary.recipe, Work(Limits())).score_folds(folds).logits[0, :30]
        )

    assert (held_out(cohort.y) == held_out(np.where(folds[0] == 0, 1 - cohort.y, cohort.y))).all()


@pytest.mark.parametrize("missing", ["impute", "multiple"])
def test_a_gap_is_filled_so_that_its_derived_column_has_a_value(missing):
    rng = np.random.default_rng(0)
    low, high = np.sort(rng.normal(size=(2, 200)), axis=0)
    table = table_of(low=without(low, 0.3, rng), high=high, y=rng.logistic(size=200) < high - low - 1)
    model = trained(table, derive={"width": "log(high - low)"}, missing=missing)
    scores = scored(model, table_of(low=[high.max() + 0.1], high=[np.nan]))
    assert scores.faults.any()

    scores = scored(model, table_of(low=[1.9], high=[np.nan]))
    filled = dict(zip(model.design.input_names, scores.values[:, 0], strict=True))
    assert model.design.imputer.fill(model.design.inputs, np.array([[np.nan], [1.9]]))[0, 0] < 1.9 < filled["high"]
    assert 0 < scores.probability[0] < 1


def test_without_gaps_multiple_imputation_is_the_ordinary_fit():
    table = two_normals(200)
    pooled, plain = (trained(table, predictors=["b"], missing=missing).summary for missing in ("multiple", "drop"))
    assert (pooled.coefficients, pooled.imputations) == (plain.coefficients, None)


OPTIONS = {
    "estimator": st.sampled_from(["ml", "firth", "ridge", "lasso"]),
    "select": st.just("backward"),
    "categorical": st.just(["ward"]),
    "splines": st.just({"a": 3}),
    "interactions": st.just([("a", "flag")]),
    "patient_id": st.just("home"),
    "weights": st.just("w"),
    "counts": st.just("n"),
    "offset": st.just("prior"),
    "follow_up": st.just({"time": "days", "horizon": 0.5}),
}


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from(["impute", "multiple"]), st.fixed_dictionaries({}, optional=OPTIONS))
def test_every_recipe_serves_the_risks_that_its_resampler_validates(seed, missing, options):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(40, 120))
    a, prior = rng.normal(size=(2, n))
    inputs = {"a": a, "prior": prior, "c": rng.lognormal(size=n), "flag": rng.random(n) < 0.4}
    inputs = {name: without(own, 0.15, rng) for name, own in (inputs | {"ward": rng.integers(0, 3, n)}).items()}
    roles = {"home": np.arange(n) // 2, "w": rng.lognormal(size=n), "n": rng.integers(1, 3, n)}
    table = table_of(**inputs, **roles, days=rng.random(n) + 0.1, y=rng.logistic(size=n) < a)
    options |= {"derive": {"log_c": "log(c)"}, "predictors": ["a", "log_c", "flag", "ward"], "missing": missing}
    try:
        model = trained(table, **options, imputations=3 if missing == "multiple" else None)
        cohort = candidate_cohort(model, table)
        resampler = Resampler.of(cohort, model.summary.recipe, Work(Limits()))
        held_out, _ = resampler.k_fold(2, 1, seed, for_auc=True)
    except Unusable as error:
        assert (error.code, options.get("estimator")) == ("separation", "ml")  # noqa: PT017
        return

    assert Model.model_validate_json(model.model_dump_json()) == model
    assert np.isfinite(held_out.logits).all()
    if not model.design.inputs:
        return
    assert_allclose(scored(model, table, for_validation=True).logit[cohort.rows], resampler.logits, atol=1e-5)
    patients = from_table(model.design, table)
    for found in predictions(model, patients, scored(model, table), 0.5, explain=True):
        if explained := found.get("explanation"):
            assert explained["baseline"] + sum(explained["contributions"].values()) == pytest.approx(
                explained["log_odds"]
            )
            assert model.spread is None or found["lower"] <= found["probability"] <= found["upper"]
    if options.get("estimator") not in ("ridge", "lasso"):
        assert all(0 <= test["p_value"] <= 1 for test in term_tests(model, table, Work(Limits()))["terms"])
