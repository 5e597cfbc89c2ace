from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from service.stats.arrays import independent_columns
from service.stats.fit.estimators import NotConverged, covariance, estimate
from service.stats.fit.likelihood import expit, firth_likelihood, likelihood, losses, score
from service.stats.fit.separation import Separated
from service.stats.fit.solvers import gradient_ascent, nelder_mead, safe_steps


def slopes_at(function, beta):
    return np.array([(function(beta + h) - function(beta - h)) / 2e-5 for h in 1e-5 * np.eye(len(beta))])


@pytest.mark.parametrize("objective", [likelihood, partial(likelihood, penalty=3.0), firth_likelihood])
def test_derivatives_match_finite_differences(samples, objective):
    sample, beta = replace(samples.draw(40, [1, -1]), offset=np.linspace(-1, 1, 40)), np.array([0.3, -0.7, 2.0])
    point = objective(sample, beta)
    assert_allclose(point.gradient, slopes_at(lambda b: objective(sample, b).value, beta), 1e-7)
    if point.exact:
        assert_allclose(-point.information, slopes_at(lambda b: objective(sample, b).gradient, beta), 1e-7)
    assert_allclose(score(sample, beta, 3.0), likelihood(sample, beta, 3.0).gradient)


def test_losses_are_exact_in_both_tails():
    eta, y = np.array([50, 50, -600, -600, 1e9]), np.array([1, 0, 0, 1, 0.0])
    assert_allclose(losses(eta, y), [np.exp(-50), 50, np.exp(-600), 600, 1e9], 1e-14)


@pytest.mark.parametrize(("n", "intercept"), [(200, 0), (40_000, -0.5), (20_000, -5)])
def test_coefficients_and_covariance_match_statsmodels(samples, n, intercept):
    sample = samples.draw(n, [1, -0.5, 0], intercept)
    found, expected = estimate(sample), sm.Logit(sample.y, sample.x).fit(disp=0, tol=1e-12)
    assert_allclose(found.beta, expected.params, atol=1e-10)
    assert_allclose(covariance(sample, found), expected.cov_params(), 1e-5)
    scales = np.outer(expected.bse, expected.bse)
    assert_allclose(covariance(sample, found) / scales, expected.cov_params() / scales, rtol=0, atol=1e-6)
    assert found.fit.point.value == pytest.approx(expected.llf, rel=1e-12)


@pytest.mark.parametrize("seed", [190, 240, 264])
def test_standard_errors_of_a_large_fit_with_rare_levels_match_statsmodels(samples, seed):
    # The last step moves the rows of a rare level furthest, and those few rows decide that level's standard error.
    # With these seeds, H from before that step gives standard errors that are 2e-6 out.
    rng = np.random.default_rng(seed)
    x = (rng.random((20_000, 5)) < 0.03).astype(float)
    sample = samples.of(x, rng.random(len(x)) < expit(x @ [4, -4, 1.5, -1, 2.5]))
    expected = sm.Logit(sample.y, sample.x).fit(disp=0, tol=1e-12)
    assert_allclose(np.sqrt(covariance(sample, estimate(sample)).diagonal()), expected.bse, rtol=5e-7)


def test_sandwich_matches_statsmodels(samples):
    sample = samples.draw(200, [1, 0], visits=4)
    options = {"groups": sample.patients, "use_correction": False}
    expected = sm.Logit(sample.y, sample.x).fit(disp=0, cov_type="cluster", cov_kwds=options)
    assert_allclose(covariance(sample, estimate(sample)), expected.cov_params() * 50 / 49, 1e-6)


@pytest.mark.parametrize("start", [None, np.array([50.0, -30, 80])])
def test_damping_reaches_the_maximum_that_plain_iwls_misses(samples, start):
    # R: glm(y ~ x1 + x2, binomial), started near the maximum.
    found = estimate(samples.read("irls_diverges"), start=start)
    assert_allclose(found.beta, [3.27093462482864, -0.716472829036528, -0.168465253503171], 1e-7)
    assert (np.diff(found.fit.trace) > -1e-9).all()


@pytest.mark.parametrize("wild", [1e3, 1e6, 1e9])
def test_a_row_fitted_at_one_is_not_separation_and_changes_nothing(samples, wild):
    rest = samples.draw(100, [1.5])
    x = np.r_[rest.x[:, 1], wild]
    sample = samples.of(x, np.r_[rest.y, 1])
    found, expected = estimate(sample, "ml"), sm.Logit(rest.y, rest.x).fit(disp=0)
    assert found.beta[1] / x.std() == pytest.approx(expected.params[1], rel=1e-5)
    assert covariance(sample, found)[1, 1] ** 0.5 / x.std() == pytest.approx(expected.bse[1], rel=1e-4)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_separation_agrees_with_a_plain_linear_program(samples, kind, seed):
    sample = samples.hard(kind, seed)
    # Stiemke's lemma: a maximum exists exactly when positive weights balance the signed rows.
    middle = np.median(sample.x[:, 1:], axis=0)
    x = np.c_[sample.x[:, 0], sample.x[:, 1:] - middle]
    x /= [np.median(column[column > 0]) for column in np.abs(x).T]
    signed = x * ((2 * sample.y - 1) / np.abs(x).max(axis=1))[:, None]
    balanced = linprog(np.zeros(len(x)), A_eq=signed.T, b_eq=np.zeros(x.shape[1]), bounds=(1, None)).success
    found = estimate(sample)
    assert found.estimator == ("ml" if balanced else "firth")
    assert expit(sample.logits(found.beta)).mean() == pytest.approx(sample.y.mean(), abs=1e-6)
    assert (covariance(sample, found).diagonal() > 0).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("how", "columns"), [("complete", [2]), ("jointly", [1, 3]), ("level", [4])])
def test_refusal_names_only_the_separating_columns(samples, how, columns, seed):
    drawn = samples.draw(800, [1, 0, 0, 0, 0], seed=seed)
    x, y = drawn.x[:, 1:].copy(), drawn.y
    if how == "level":
        x[:, 3] = (y == 1) & (np.arange(800) < 20)
    else:
        y = drawn.x[:, columns].sum(axis=1) > 0.5
    with pytest.raises(Separated) as refusal:
        estimate(samples.of(x, y), "ml")
    assert (1 + np.flatnonzero(refusal.value.columns[1:])).tolist() == columns


def test_independent_columns_count_the_rank_of_a_wide_resample(samples):
    for seed in range(200):
        x = samples.draw(30, np.zeros(28), seed=seed).x[np.random.default_rng(seed).integers(30, size=30)]
        assert independent_columns(x.T @ x).sum() == np.linalg.matrix_rank(x)


@pytest.mark.parametrize("case", ["bdi_glu", "irls_diverges"])
def test_other_solvers_reach_the_same_maximum_or_say_so(samples, case):
    sample, start = samples.read(case), np.zeros(3)
    found, steps = estimate(sample), safe_steps(sample)
    inverse = found.fit.inverse
    for path in (
        gradient_ascent(sample, start, steps, inverse, 1e-6, 10**5),
        nelder_mead(sample, start, inverse, 1e-5, 10**4),
    ):
        assert_allclose(path.beta, found.beta, atol=1e-4)
        assert path.trace[0] == pytest.approx(-len(sample.y) * np.log(2))
        assert (np.diff(path.trace) > -1e-12).all()
    for scale in (1e3, 1e300):
        with pytest.raises(NotConverged):
            gradient_ascent(sample, start, scale * steps, inverse, 1e-6, 2000)
    with pytest.raises(NotConverged):
        nelder_mead(sample, start, inverse, 1e-5, 20)
