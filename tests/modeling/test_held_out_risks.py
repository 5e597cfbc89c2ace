"""Whatever path the resampler takes, its risks are those of training again without the rows."""

import numpy as np
from harness.data import logistic
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from service.modeling.evaluation import Plan, evaluate
from service.modeling.patients import from_table
from service.modeling.recipe import Recipe
from service.modeling.scoring import score_all
from service.modeling.training import train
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
    rows = evaluate(model, table(columns), Plan(rows=True, repeats=1), Work(Limits()))[1]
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
