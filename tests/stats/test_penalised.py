import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from service.stats.fit.estimators import drop_tests, estimate
from service.stats.fit.firth import profile_limit
from service.stats.fit.likelihood import expit, losses
from service.stats.fit.procedure import Procedure


def test_firth_matches_logistf(samples):
    # R: f <- logistf(y ~ age + sign); coef(flic(f)); f$ci.lower; f$ci.upper; qchisq(f$prob, 1, lower = FALSE)
    sample = samples.read("quasi_separation")
    found = estimate(sample)
    assert_allclose(found.beta, [-3.86898443417, 0.05576864356, 3.55638973545], 1e-7)
    limits = [[profile_limit(sample, found.fit, column, side) for column in range(3)] for side in (-1, 1)]
    assert_allclose(limits, [[-6.160088526, 0.022519264, 1.376400481], [-1.792401593, 0.091937899, 8.445976206]], 1e-6)
    assert_allclose(drop_tests(sample, found, [np.array([1]), np.array([2])]), [11.20372481467, 13.646595963], 1e-7)


def test_firth_adds_a_half_to_each_cell_of_a_table(samples):
    counts = [7, 0, 5, 11]
    sample = samples.of(np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts), scaled=False)
    assert np.exp(estimate(sample).beta[1]) == pytest.approx((7.5 / 0.5) / (5.5 / 11.5), rel=1e-6)


def test_profile_limits_of_a_large_sample_lie_on_the_profile(samples):
    drawn = samples.draw(13_000, [1, 0.1])
    sample = samples.of(np.c_[drawn.x[:, 1:], (np.arange(13_000) < 20) * drawn.y], drawn.y)
    fit = estimate(sample).fit

    def loss(beta):
        eta = sample.x @ beta
        information = sample.x.T * (expit(eta) * expit(-eta)) @ sample.x
        return losses(eta, sample.y).sum() - 0.5 * np.linalg.slogdet(information)[1]

    for column, side in [(1, 1), (3, -1), (3, 1)]:
        limit = profile_limit(sample, fit, column, side)
        least = minimize(lambda rest, j, b: loss(np.insert(rest, j, b)), np.delete(fit.beta, column), (column, limit))
        assert 2 * (least.fun - loss(fit.beta)) == pytest.approx(3.841459, abs=5e-3)


def test_firth_is_the_same_in_nearly_collinear_coordinates(samples):
    drawn = samples.draw(200, [1, 0.5])
    (_, a, b), level = drawn.x.T, (np.arange(200) < 12) * drawn.y
    plain, tangled = (samples.of(np.c_[a, second, level], drawn.y, scaled=False) for second in (b, a + 1e-5 * b))

    def described(sample):
        found = estimate(sample)
        limits = np.array([[profile_limit(sample, found.fit, j, side) for side in (-1, 1)] for j in (2, 3)])
        return limits, drop_tests(sample, found, [np.array([1, 2]), np.array([2]), np.array([3])]), len(found.fit.trace)

    (expected, expected_tests, _), (limits, tests, n_iterations) = described(plain), described(tangled)

    assert_allclose(limits * [[1e-5], [1]], expected, 1e-5)
    assert_allclose(tests, expected_tests, 1e-6)
    assert n_iterations < 30


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_penalised_fits_survive_hard_samples_and_their_resamples(samples, kind, seed):
    sample = samples.hard(kind, seed)
    fit = estimate(sample, "firth").fit
    assert profile_limit(sample, fit, 1, -1) < fit.beta[1] < profile_limit(sample, fit, 1, 1)
    rows = np.sort(np.random.default_rng(seed).integers(len(sample.y), size=len(sample.y)))
    for procedure in (Procedure("firth"), Procedure("ridge")):
        again = procedure.repeat(sample, rows, procedure.develop(sample))
        risks = expit(sample.logits(again.widen(again.estimate.beta)))
        assert risks[rows].mean() == pytest.approx(sample.y[rows].mean(), abs=1e-6)


@pytest.mark.parametrize("n", [50, 5000])
def test_ridge_matches_scikit_learn(samples, n):
    sample = samples.draw(n, [1, -1, 0])
    expected = LogisticRegression(C=1 / 7, solver="newton-cholesky", tol=1e-12).fit(sample.x[:, 1:], sample.y)
    assert_allclose(estimate(sample, "ridge", 7.0).beta, np.r_[expected.intercept_, expected.coef_[0]], atol=1e-8)


@pytest.mark.parametrize("visits", [1, 4])
def test_tuned_penalty_is_as_good_as_the_best_by_refits(samples, visits):
    sample = samples.draw(60 * visits, [1, 0.5, 0, 0, 0, 0], visits=visits)
    patients = np.arange(len(sample.y)) // visits

    def held_out_loss(penalty):
        betas = [estimate(sample.take(np.flatnonzero(patients != i)), "ridge", penalty).beta for i in range(60)]
        return losses(np.vecdot(np.array(betas)[patients], sample.x), sample.y).mean()

    best = min(map(held_out_loss, np.geomspace(0.1, 1000, 13)))
    assert held_out_loss(estimate(sample, "ridge").penalty) < best + 1e-3
