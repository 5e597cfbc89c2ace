"""Whatever path the resampler takes, its risks are those of training again without the rows."""

import numpy as np
import pytest
from harness.data import logistic
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from service.errors import Unusable
from service.modeling.fit.training import train
from service.modeling.predict.patients import from_table
from service.modeling.predict.scoring import score_all
from service.modeling.spec.recipe import Recipe
from service.modeling.validate.evaluation import evaluate
from service.modeling.validate.plan import EvaluationPlan
from service.modeling.work import Work
from service.settings import Limits
from service.tables.table import Numbers, Table


@st.composite
def studies(draw, sizes):
    """With outliers, a rare level, rare events or near separation, as drawn."""
    n, rng = draw(sizes), np.random.default_rng(draw(st.integers(0, 10**6)))
    x = rng.standard_t(draw(st.sampled_from([1.5, 3, 50])), (3, n))
    x[1] = np.arange(n) < draw(st.sampled_from([2, 3, 6, n // 2]))
    strength, shift = draw(st.sampled_from([0, 1, 8])), draw(st.sampled_from([0, -2]))
    y = (rng.logistic(size=n) < strength * x[0] + x[1] + shift).astype(float)
    assume(3 <= y.sum() <= n - 3)
    return {"a": x[0], "b": x[1], "c": x[2], "y": y}


def table(columns, rows=slice(None)):
    return Table(Numbers(name, values[rows]) for name, values in columns.items())


def held_out(columns, recipe):
    model = train(table(columns), recipe, Work(Limits()))
    rows = evaluate(model, table(columns), EvaluationPlan(rows=True, repeats=1), Work(Limits()))[1]
    return np.array([[row["probability"], row["label"]] for row in rows]).T


@settings(max_examples=30)
@given(studies(st.integers(20, 45)), st.sampled_from([{}, {}, {"select": "backward"}]))
def test_each_held_out_risk_is_that_of_a_model_trained_without_the_row(columns, options):
    recipe, n = Recipe(outcome="y", predictors=["a", "b", "c"], **options), len(columns["y"])

    risks, labels = held_out(columns, recipe)

    for row in (0, 1, *np.argsort(-np.abs(columns["a"]))[:2], *np.argsort(-np.abs(columns["y"] - risks))[:2]):
        model = train(table(columns, np.arange(n) != row), recipe, Work(Limits()))
        (want,) = score_all(model, from_table(model.design, table(columns, [row])), extrapolate=True).probability
        assert abs(risks[row] - want) < 1e-6
        assert labels[row] == (want > 0.5 + 1e-12)


@settings(max_examples=25)
@given(studies(st.integers(300, 1500)))
def test_in_larger_samples_the_risks_equal_plain_newton_refits(columns):
    y, x = columns["y"], np.c_[np.ones(len(columns["y"])), columns["a"], columns["b"], columns["c"]]
    assume(min(y[x[:, 2] == 1].sum(), (1 - y)[x[:, 2] == 1].sum()) >= 1)
    recipe = Recipe(outcome="y", predictors=["a", "b", "c"])
    model = train(table(columns), recipe, Work(Limits()))
    assume(model.summary.estimator == "ml")

    risks, _ = held_out(columns, recipe)

    for row in (*range(8), *np.argsort(-np.abs(x[:, 3]))[:8], *np.argsort(-np.abs(y - risks))[:8]):
        beta, rest, outcome = np.zeros(4), np.delete(x, row, 0), np.delete(y, row)
        if np.ptp(outcome[rest[:, 2] == 1]) == 0:
            continue  # Separated: the test above covers Firth's folds.
        for _ in range(60):
            mu = logistic(np.clip(rest @ beta, -500, 500))
            information = (rest.T * mu * (1 - mu)) @ rest
            beta += np.clip(np.linalg.lstsq(information, (outcome - mu) @ rest)[0], -1, 1)
        if information[2, 2] < 1e-8:
            continue  # The level's rows are fitted to within rounding by any coefficient, so refits disagree.
        assert abs(risks[row] - logistic(np.clip(x[row] @ beta, -500, 500))) < 1e-6


@pytest.mark.parametrize("estimator", ["auto", "firth"])
def test_a_spline_of_a_very_skewed_marker_gives_the_risks_of_training_again(estimator):
    rng = np.random.default_rng(3)
    marker, ward = rng.lognormal(0, 1.5, 150), np.r_[2, np.arange(149) % 2].astype(float)
    columns = {"a": marker, "ward": ward, "y": (rng.logistic(size=150) < 0.5 * np.log(marker)).astype(float)}
    knots = np.quantile(marker, [0.05, 0.23, 0.41, 0.59, 0.77, 0.95]).tolist()
    recipe = Recipe(outcome="y", categorical=["ward"], splines={"a": knots}, estimator=estimator)

    risks, _ = held_out(columns, recipe)

    def risk_without(row, ward):
        model = train(table(columns, np.arange(150) != row), recipe, Work(Limits()))
        patient = table({"a": marker[[row]], "ward": np.array([ward])})
        return score_all(model, from_table(model.design, patient), extrapolate=True).logit[0]

    for row in (1, marker.argmin(), marker.argmax()):
        assert abs(risks[row] - logistic(risk_without(row, ward[row]))) < 1e-6
    # Row 0 is alone in its ward, so it is scored as the mean of the other two.
    assert abs(risks[0] - logistic((75 * risk_without(0, 0.0) + 74 * risk_without(0, 1.0)) / 149)) < 1e-6


@pytest.mark.parametrize("options", [{}, {"estimator": "firth"}, {"splines": {"a": [-1.0, 0.0, 1.0]}}])
def test_a_patient_alone_in_a_level_gets_the_weighted_mean_of_the_others_and_their_own_offset(options):
    rng, patient = np.random.default_rng(4), np.arange(240.0) // 2
    columns = {"a": rng.normal(size=240), "ward": np.where(patient == 0, 2, patient % 2), "patient": patient}
    columns |= {"prior": rng.normal(size=240), "y": (rng.logistic(size=240) < columns["a"]).astype(float)}
    columns["y"][:2], columns["w"] = [0, 1], np.where(patient % 2, 3.0, 1.0)
    columns["w"][:2] = columns["w"][2:].mean()  # So that the fold's weights have a mean of 1, as in training.
    design = {"predictors": ["a", "ward"], "categorical": ["ward"], "weights": "w", "offset": "prior"}
    recipe = Recipe(outcome="y", patient_id="patient", **design, **options)

    risks, _ = held_out(columns, recipe)

    model = train(table(columns, slice(2, None)), recipe, Work(Limits()))
    shares = np.bincount(columns["ward"][2:].astype(int), columns["w"][2:]) / columns["w"][2:].sum()
    in_each_ward = [
        score_all(model, from_table(model.design, table(columns | {"ward": ward}, slice(2))), extrapolate=True).logit
        for ward in (np.zeros(240), np.ones(240))
    ]
    assert risks[:2] == pytest.approx(logistic(shares @ in_each_ward), abs=1e-6)


def test_work_that_far_outruns_its_estimate_is_stopped(monkeypatch):
    clock = iter([0, 359, 361])
    monkeypatch.setattr("service.modeling.work.process_time", lambda: next(clock))
    work = Work(Limits())
    work.finish(1)

    with pytest.raises(Unusable, match="too_much_work") as refusal:
        work.finish(1)
    assert "stopped after 360 seconds" in refusal.value.detail
