import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from service.stats.fit.estimators import drop_tests, estimate
from service.stats.fit.procedure import Procedure
from service.stats.fit.selection import Block
from service.stats.splits import bootstrap_counts, stratified_folds


def blocks(*groups):
    return [Block(frozenset(name), np.array(columns)) for name, columns in groups]


def fitted(sample, columns):
    return sm.Logit(sample.y, sample.x[:, columns]).fit(disp=0)


def test_drop_tests_match_statsmodels(samples):
    groups = [np.array([1]), np.array([2, 3])]
    sample = samples.draw(300, [3, 0.3, 0])
    expected = [2 * (fitted(sample, [0, 1, 2, 3]).llf - fitted(sample, rest).llf) for rest in ([0, 2, 3], [0, 1])]
    assert_allclose(drop_tests(sample, estimate(sample), groups), expected, 1e-8)
    sample = samples.draw(300, [1, 0.3, 0], visits=3)
    options = {"groups": sample.patients, "use_correction": False}
    robust = sm.Logit(sample.y, sample.x).fit(disp=0, cov_type="cluster", cov_kwds=options)
    expected = [0.99 * robust.wald_test(np.eye(4)[group], scalar=True).statistic for group in groups]
    assert_allclose(drop_tests(sample, estimate(sample), groups), expected, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_backward_selection_follows_the_lowest_aic(samples, seed):
    sample = samples.draw(150, [1, 0.3, 0.2, 0, 0, 0], seed=seed)
    groups = blocks(("a", [1]), ("b", [2]), ("c", [3, 4]), ("d", [5]), ("e", [6]))
    columns, path = np.arange(7), []
    while True:
        aic, best = min((fitted(sample, np.setdiff1d(columns, g.columns)).aic, i) for i, g in enumerate(groups))
        if aic >= fitted(sample, columns).aic:
            break
        columns, path = np.setdiff1d(columns, groups[best].columns), [*path, (best, pytest.approx(aic))]
    developed = Procedure(select=True, blocks=groups).develop(sample)
    assert [(step.block, step.aic) for step in developed.path] == path
    assert_allclose(developed.widen(developed.estimate.beta)[columns], fitted(sample, columns).params, atol=1e-7)


def test_selection_keeps_the_predictors_of_a_kept_interaction(samples):
    groups = blocks(("a", [1]), ("b", [2]), ("ab", [3]))
    assert Procedure(select=True, blocks=groups).develop(samples.draw(500, [0, 0, 2])).columns.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("visits", [1, 2])
@pytest.mark.parametrize("groups", [[], blocks(("a", [1]), ("b", [2]))])
def test_a_fold_without_a_level_drops_its_column(samples, groups, visits):
    drawn = samples.draw(80, [2], visits=visits)
    sample = samples.of(np.c_[drawn.x[:, 1], np.arange(80) == 0], drawn.y, drawn.patients)
    procedure, rows = Procedure(select=True, blocks=groups), np.arange(2, 80)
    again = procedure.repeat(sample, rows, procedure.develop(sample))
    assert_allclose(again.widen(again.estimate.beta), [*fitted(sample.take(rows), [0, 1]).params, 0], atol=1e-7)


def test_splits_are_stratified_and_keep_patients_whole():
    patients, rng = np.arange(300) // 3, np.random.default_rng(0)
    y = (patients < 20).astype(float)
    folds = stratified_folds(y, patients, 10, 2, rng)
    assert (folds[0] != folds[1]).any()
    assert [(*np.bincount(fold), *np.bincount(fold, y)) for fold in folds] == [(30,) * 10 + (6,) * 10] * 2
    counts = bootstrap_counts((patients == 0).astype(float), patients, 50, rng)
    assert (counts.sum(axis=1) == 300).all()
    assert counts[:, 0].all()
    for by_row in (folds, counts):
        assert (by_row == by_row[:, ::3].repeat(3, axis=1)).all()


def test_tests_under_separation_compare_the_suprema(samples):
    drawn = samples.draw(300, [1, 0.3, 0])
    level = (drawn.y == 0) & (np.arange(300) < 30)
    sample = samples.of(np.c_[drawn.x[:, 1:], level], drawn.y)
    (step,) = Procedure(select=True, blocks=blocks(("a", [1, 2]), ("b", [3]), ("c", [4]))).develop(sample).path
    others = sample.take(np.flatnonzero(~level))
    assert step.block == 1
    assert step.chi2 == pytest.approx(2 * (fitted(others, [0, 1, 2, 3]).llf - fitted(others, [0, 1, 2]).llf), abs=1e-7)
