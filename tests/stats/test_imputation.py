import numpy as np
import pytest
from numpy.testing import assert_allclose

from service.stats.fit.rubin import Pooled
from service.stats.imputation.gaussian import Gaussian
from service.stats.imputation.lattice import POINTS
from service.stats.imputation.variables import Continuous, quantiles_of

EVERY_POINT = np.arange(POINTS)[None]


def test_pooling_matches_mice():
    # R: p <- pool.scalar(c(1.1, 0.7, 1.4, 0.9, 1.0), c(0.1, 0.12, 0.09, 0.11, 0.13), n = 50, k = 3)
    # p$t; p$df; 2 * pt(-p$qbar / sqrt(p$t), p$df)
    pooled = Pooled(np.array([[1.1, 0.7, 1.4, 0.9, 1.0]]).T, np.array([[0.11]]), 47)
    assert pooled.covariance[0, 0] == pytest.approx(0.1904)
    assert pooled.degrees_of_freedom()[0] == pytest.approx(12.05689342535)
    assert pooled.p_value(np.array([0])) == pytest.approx(0.03745779267)


def test_the_pooled_test_of_several_terms_holds_its_level():
    rng, group = np.random.default_rng(0), np.arange(3)
    # The gaps hold a third of the information, so the estimate from endless imputations has the variance 1.5.
    draws = rng.normal(size=(2000, 1, 3)) * 1.5**0.5 + rng.normal(size=(2000, 5, 3)) * 0.5**0.5
    rejected = [Pooled(betas, np.eye(3), 1000).p_value(group) < 0.05 for betas in draws]
    assert np.mean(rejected) == pytest.approx(0.05, abs=0.015)


def test_completions_have_the_conditional_mean_and_covariance():
    root = np.random.default_rng(0).normal(size=(6, 12))
    normal, x = Gaussian(np.arange(6.0), root @ root.T), np.array([[1, np.nan, np.nan, 0, np.nan, 9]])
    gaps, known, spread = [1, 2, 4], [0, 3, 5], normal.covariance
    slopes = np.linalg.solve(spread[np.ix_(known, known)], spread[np.ix_(known, gaps)]).T

    completed = normal.completions(x, np.full(6, -1), EVERY_POINT)[:, 0]

    assert (x[0, known] == completed[known].T).all()
    assert_allclose(completed[gaps].mean(axis=1), normal.mean[gaps] + slopes @ (x[0] - normal.mean)[known], atol=0.01)
    expected = spread[np.ix_(gaps, gaps)] - slopes @ spread[np.ix_(known, gaps)]
    assert_allclose(np.cov(completed[gaps], ddof=0), expected, atol=0.05)


def test_completions_give_one_level_of_each_category_at_its_share():
    rng = np.random.default_rng(0)
    level, flag = rng.choice(4, 5000, p=[0.1, 0.2, 0.3, 0.4]), rng.random(5000) < 0.25
    normal = Gaussian.fit(np.c_[level[:, None] == [1, 2, 3], flag, rng.normal(size=5000)])

    completed = normal.completions(np.array([[*[np.nan] * 4, 0]]), np.array([0, 0, 0, 1, -1]), EVERY_POINT)[:4, 0]

    assert_allclose(completed, completed.round(), atol=1e-9)
    assert completed[:3].sum(axis=0).max() == pytest.approx(1)
    assert_allclose(completed.mean(axis=1), [0.2, 0.3, 0.4, 0.25], atol=0.03)


def test_weights_count_as_repeated_rows_in_the_imputer():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 3)), rng.integers(1, 6, 80)
    x[rng.random(x.shape) < 0.2] = np.nan
    weighted, repeated = Gaussian.fit(x, counts * 1.0), Gaussian.fit(x.repeat(counts, axis=0))
    assert_allclose(weighted.covariance, repeated.covariance, atol=2e-3)


def test_normal_scores_give_back_a_skewed_number_with_its_zeros():
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=5000) * (rng.random(5000) > 0.3)
    variable = Continuous(0, values.max(), quantiles_of(values))
    drawn = variable.value(rng.normal(size=(1, 50_000)))
    assert (drawn == 0).mean() == pytest.approx(0.3, abs=0.15)
    assert_allclose(np.quantile(drawn, [0.5, 0.9]), np.quantile(values, [0.5, 0.9]), rtol=0.1)
    assert_allclose(variable.value(variable.columns(np.array([0, 1, 4.0]))), [0, 1, 4])
