"""Any table and recipe give a result, or a refusal that the table bears out. Never a crash or a NumPy warning."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.errors import Unusable
from service.modeling.explore.terms import term_tests
from service.modeling.fit.recalibration import RecalibrationOptions, recalibrate
from service.modeling.fit.training import train
from service.modeling.predict.patients import from_table
from service.modeling.predict.prediction import predictions
from service.modeling.predict.scoring import score
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Recipe
from service.modeling.validate.evaluation import evaluate
from service.modeling.validate.plan import EvaluationPlan
from service.modeling.work import Work
from service.settings import Limits
from service.tables.table import Numbers, Table

SECTIONS = {"include": ["roc", "calibration", "decision_curve"], "subgroups": ["a", "b"]}
PLANS = [
    EvaluationPlan(repeats=1, **SECTIONS),
    EvaluationPlan(method="bootstrap", replicates=5),
    EvaluationPlan(method="external", as_is=True, **SECTIONS),
]
OPTIONS = {
    "estimator": st.sampled_from(["ml", "firth", "ridge", "lasso"]),
    "missing": st.just("impute"),
    "select": st.just("backward"),
    "categorical": st.just(["b"]),
    "splines": st.just({"a": 3}),
    "interactions": st.just([("a", "b")]),
    "patient_id": st.just("group"),
}


@st.composite
def tables(draw):
    n, rng = draw(st.integers(2, 30)), np.random.default_rng(draw(st.integers(0, 10**6)))
    a = rng.normal(size=n) * draw(st.sampled_from([1, 1e-80, 1e25])) + draw(st.sampled_from([0, 0, 1e9]))
    a[0] *= draw(st.sampled_from([1, 1, 1e4]))
    columns = {"a": a, "b": rng.integers(0, draw(st.integers(1, 4)), n) * 1.0, "y": rng.integers(0, 2, n) * 1.0}
    for values in columns.values():
        values[rng.random(n) < draw(st.sampled_from([0, 0, 0.2]))] = np.nan
    columns["group"] = np.arange(n) // draw(st.integers(1, 8)) * 1.0
    return Table(Numbers(name, values) for name, values in columns.items())


def possible_refusals(table, options):
    """The codes for which this table and recipe give a cause, worked out without the service."""
    a, b, y, group = (table[name].values for name in ("a", "b", "y", "group"))
    rows = ~np.isnan(y) if "missing" in options else ~np.isnan(a + b + y)
    n_rarer = min(np.sum(y[rows] == 0), np.sum(y[rows] == 1))
    n_patients = min(len(set(group[rows & (y == value)])) for value in (0, 1)) if "patient_id" in options else n_rarer
    n_a, n_b = (len(set(values[rows & ~np.isnan(values)])) for values in (a, b))
    spread = np.nanstd(a[rows]) if n_a else 0
    is_degenerate = spread < 1e-60 or spread < 1e-6 * np.nanmax(np.abs(a), initial=0)
    is_shaped = bool(options.keys() & {"splines", "interactions"})
    causes = {
        "outcome_not_binary": len(set(y[~np.isnan(y)])) < 2,
        "too_few_rows": n_rarer == 0 or rows.sum() < (12 if is_shaped else 4),
        "unusable_predictor": min(n_a, n_b) < 2 or is_degenerate or rows.sum() <= n_b + 2,
        "not_a_number": np.nanmax(np.abs(a), initial=0) > 1e30,
        "too_few_values": "splines" in options and n_a < 5,
        "unusable_term": is_shaped,
        "too_few_patients": n_patients < 2,
        "separation": options.get("estimator") == "ml",
        "too_many_groups": rows.sum() < 10,
        "no_tests": options.get("estimator") in ("ridge", "lasso"),
    }
    return {code for code, has_cause in causes.items() if has_cause}


@contextmanager
def refused_only_for(codes):
    try:
        yield
    except Unusable as refusal:
        if refusal.code not in codes:
            pytest.fail(f"{refusal.code}: {refusal.detail}")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=120)
@given(tables(), st.fixed_dictionaries({}, optional=OPTIONS))
def test_what_is_trained_can_be_stored_used_and_judged(table, options):
    possible, trained = possible_refusals(table, options), None
    with refused_only_for(possible):
        trained = train(table, Recipe(outcome="y", predictors=["a", "b"], as_is=True, **options), Work(Limits()))
    if trained is None:
        return

    model = Model.model_validate_json(trained.model_dump_json())
    assert model == trained
    patients = from_table(model.design, table)
    found = predictions(model, patients, score(model, patients, extrapolate=False), 0.5, explain=True)
    scored = [prediction for prediction in found if "error" not in prediction]
    assert len(scored) >= model.summary.n_rows - np.isnan(patients.values).all(axis=0).sum()
    for prediction in scored:
        assert 0 <= prediction["probability"] <= 1
        assert model.covariance is None or prediction["lower"] <= prediction["probability"] <= prediction["upper"]
    # The whole file also has the rows that were dropped, and those may hold a level or a value that is new.
    on_new_data = {"bad_rows"} if model.summary.n_dropped else set()
    for plan in PLANS:
        with refused_only_for(possible | on_new_data):
            assert 0 <= evaluate(model, table, plan, Work(Limits()))[0]["metrics"]["brier"] <= 1
    with refused_only_for(possible):
        assert all(test["chi2"] >= 0 for test in term_tests(model, table, Work(Limits()))["terms"])
    with refused_only_for(possible | on_new_data | {"reversed_slope", "constant_risk", "extreme_risk"}):
        update = RecalibrationOptions(method="intercept_slope", as_is=True)
        assert recalibrate(model, "m@1", table, update, Work(Limits())).summary.n_rows
