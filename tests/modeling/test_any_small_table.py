"""Any table and recipe give a result or a refusal, never a crash or a NumPy warning."""

from contextlib import suppress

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
    EvaluationPlan(method="external", **SECTIONS),
]
OPTIONS = {
    "estimator": st.sampled_from(["ml", "firth", "ridge"]),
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


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=120)
@given(tables(), st.fixed_dictionaries({}, optional=OPTIONS))
def test_what_is_trained_can_be_stored_used_and_judged(table, options):
    try:
        trained = train(table, Recipe(outcome="y", predictors=["a", "b"], **options), Work(Limits()))
    except Unusable:
        return

    model = Model.model_validate_json(trained.model_dump_json())
    assert model == trained
    patients = from_table(model.design, table)
    for found in predictions(model, patients, score(model, patients, extrapolate=False), 0.5, explain=True):
        assert "error" in found or 0 <= found["lower"] <= found["probability"] <= found["upper"] <= 1
    for plan in PLANS:
        with suppress(Unusable):
            assert 0 <= evaluate(model, table, plan, Work(Limits()))[0]["metrics"]["brier"] <= 1
    with suppress(Unusable):
        assert all(test["chi2"] >= 0 for test in term_tests(model, table, Work(Limits()))["terms"])
    with suppress(Unusable):
        assert recalibrate(
            model, "m@1", table, RecalibrationOptions(method="intercept_slope"), Work(Limits())
        ).summary.n_rows
