from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.stats.fit.estimators import covariance, estimate
from service.stats.fit.likelihood import expit, losses
from service.stats.fit.linear import Products, held_out_scores, least_squares
from service.stats.fit.procedure import Procedure
from service.stats.fit.selection import Block
from service.stats.fit.solvers import gradient_ascent, nelder_mead, safe_steps


def counted(sample, seed=0):
    """The sample with whole weights and an offset, and the same with each row repeated that often."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 5, len(sample.y))
    sample = replace(sample, offset=rng.normal(size=len(counts)))
    return replace(sample, weights=counts * 1.0), sample.take(np.repeat(np.arange(len(counts)), counts))


@pytest.mark.parametrize(
    ("clustered", "errors"),
    [
        (False, [1.531070915870, 0.698395275416, 0.648151054280]),
        (True, [1.390906550645, 0.658893789822, 0.585467046693]),
    ],
)
def test_weights_and_an_offset_match_svyglm(samples, clustered, errors):
    # R: i <- 0:59; w <- 1 + i %% 5; o <- (i %% 7 - 3) / 4; id <- i %/% 3
    # svyglm(RES ~ BDI + GLU + offset(o), svydesign(~1 or ~id, weights = ~w), family = quasibinomial)
    i = np.arange(60)
    sample = replace(samples.read("bdi_glu"), weights=(1 + i % 5) / 3, offset=(i % 7 - 3) / 4)
    sample = replace(sample, patients=i // 3 if clustered else None)
    found = estimate(sample)
    assert_allclose(found.beta, [5.65659685118, -2.79687910471, -1.10973148775], 1e-9)
    assert_allclose(np.sqrt(covariance(sample, found).diagonal()), errors, 1e-6)


@pytest.mark.parametrize("n", [80, 12_000])
@pytest.mark.parametrize(("choice", "penalty"), [("ml", None), ("firth", None), ("ridge", 9.0), ("lasso", 9.0)])
def test_whole_weights_equal_repeated_rows(samples, choice, penalty, n):
    weighted, repeated = counted(samples.draw(n, [1, -0.5, 0]))
    found, expected = estimate(weighted, choice, penalty), estimate(repeated, choice, penalty)
    assert_allclose(found.beta, expected.beta, atol=1e-7)
    assert found.fit.point.value == pytest.approx(expected.fit.point.value, rel=1e-10)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_weights_and_an_offset_do_not_change_whether_a_maximum_exists(samples, kind, seed):
    plain, rng = samples.hard(kind, seed), np.random.default_rng(seed)
    weights = rng.lognormal(size=len(plain.y))
    sample = replace(plain, weights=weights / weights.mean(), offset=rng.normal(size=len(weights)))
    found = estimate(sample)
    assert found.estimator == estimate(plain).estimator
    assert sample.mean(expit(sample.logits(found.beta))) == pytest.approx(sample.mean(sample.y), abs=1e-6)


def test_the_other_solvers_reach_the_weighted_maximum(samples):
    sample, repeated = counted(samples.draw(60, [1, -0.5]))
    expected, start = estimate(repeated), np.zeros(3)
    inverse = expected.fit.inverse
    assert_allclose(gradient_ascent(sample, start, safe_steps(sample), inverse, 1e-6, 999).beta, expected.beta, 1e-4)
    assert_allclose(nelder_mead(sample, start, inverse, 1e-5, 10**4).beta, expected.beta, 1e-4)


def test_ridge_is_tuned_on_the_weighted_loss(samples):
    sample, _ = counted(samples.draw(70, [1, 0.5, 0, 0, 0]))
    sample, rows = replace(sample, weights=sample.weights**2 / np.mean(sample.weights**2)), np.arange(70)

    def held_out_loss(penalty):
        betas = np.array([estimate(sample.take(np.delete(rows, i)), "ridge", penalty).beta for i in rows])
        return np.average(losses(sample.paired_logits(rows, betas), sample.y), weights=sample.weights)

    assert held_out_loss(estimate(sample, "ridge").penalty) < min(map(held_out_loss, np.geomspace(1, 300, 8))) + 1e-3


def test_weighted_selection_drops_the_least_robust_wald_and_spares_what_is_kept(samples):
    sample, _ = counted(samples.draw(300, [1, 0, 0, 0], seed=2))
    blocks = [Block(frozenset(name), np.array([j])) for j, name in enumerate("abcd", 1)]
    model = sm.GLM(sample.y, sample.x, sm.families.Binomial(), offset=sample.offset, var_weights=sample.weights)
    beta = model.fit(tol=1e-12).params
    scores, bread = model.score_obs(beta), np.linalg.inv(model.hessian(beta))
    chi2 = (beta**2 / (bread @ scores.T @ scores @ bread).diagonal() * 299 / 300)[1:]

    first = Procedure(blocks=blocks, select=True).develop(sample).path[0]
    assert (first.block, first.chi2) == (chi2.argmin(), pytest.approx(chi2.min(), rel=1e-6))
    procedure = Procedure(blocks=blocks, select=True, keep=blocks[first.block].predictors)
    kept = procedure.develop(sample)
    assert kept.path[0].block == chi2.argsort()[1]
    assert first.block in procedure.kept_blocks(kept)


def test_weighted_least_squares_leaves_out_a_row_as_a_refit_does(samples):
    sample, repeated = (replace(own, offset=None) for own in counted(samples.draw(40, [1, -0.5])))
    fit = least_squares(Products.of(sample))
    assert_allclose(fit.beta, np.linalg.lstsq(repeated.x, repeated.y)[0])
    scores, _ = held_out_scores(sample, fit)
    for row in range(5):
        rest = least_squares(Products.of(sample.take(np.delete(np.arange(40), row))))
        assert_allclose(scores[:, row], np.array([rest.discriminant, rest.beta]) @ sample.x[row])
