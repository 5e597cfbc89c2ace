from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import Sample, expit, losses
from service.stats.fit.procedure import Procedure
from service.stats.fit.selection import Block
from service.stats.fit.separation import Separated
from service.stats.splits import stratified_folds


def single_blocks(names):
    return [Block(frozenset(name), np.array([j])) for j, name in enumerate(names, 1)]


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        ("", [3.3599349947201, -1.8564278923645, -0.4170448019681, 0, 0.0150992306902]),
        ("c", [3.4528437364676, -1.8621444873860, -0.4745150289131, -0.1343524706845, 0.0161003456043]),
    ],
)
def test_lasso_matches_glmnet_with_weights_and_an_offset(samples, keep, expected):
    # R: i <- 0:59; glmnet(cbind(BDI, GLU, sin(i), cos(3 * i)), RES, "binomial", weights = 1 + i %% 5,
    # offset = (i %% 7 - 3) / 4, penalty.factor = f, lambda = 3 / 60 * mean(f), thresh = 1e-16)
    read, i = samples.read("bdi_glu"), np.arange(60)
    x, weights = np.c_[read.x, np.sin(i), np.cos(3 * i)], (1 + i % 5) / 3
    scale = np.r_[1, np.sqrt(np.cov(x[:, 1:].T, aweights=weights, ddof=0).diagonal())]
    sample = Sample(x=x / scale, y=read.y, weights=weights, offset=(i % 7 - 3) / 4)
    developed = Procedure("lasso", 3.0, single_blocks("abcd"), keep=frozenset(keep)).develop(sample)
    assert_allclose(developed.widen(developed.estimate.beta) / scale, expected, atol=1e-6)
    assert developed.columns.tolist() == np.flatnonzero(expected).tolist()


@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), penalty=st.sampled_from([None, 1e-6, 0.01, 1, 1e12]))
def test_lasso_meets_the_conditions_of_a_maximum_on_hard_samples(samples, kind, seed, penalty):
    sample = samples.hard(kind, seed)
    sample = replace(sample, x=np.c_[sample.x, sample.x[:, 1], sample.x[:, 1:].sum(axis=1)])
    found = estimate(sample, "lasso", penalty)
    gradient, slopes = (sample.y - expit(sample.x @ found.beta)) @ sample.x, found.beta[1:]
    assert abs(gradient[0]) < 1e-6
    assert (np.abs(gradient[1:]) < found.penalty + 1e-6).all()
    assert_allclose(gradient[1:][slopes != 0], found.penalty * np.sign(slopes[slopes != 0]), atol=1e-6)


@pytest.mark.parametrize(("n", "noise", "visits"), [(200, 8, 1), (240, 8, 4), (50, 70, 1)])
def test_tuned_penalty_is_as_good_as_the_best_by_refits(samples, n, noise, visits):
    sample = samples.draw(n, [1.5, -1, *[0] * noise], visits=visits)
    (folds,) = stratified_folds(sample.y, np.arange(n) // visits, 10, 1, np.random.default_rng(0))

    def held_out_loss(penalty):
        trained = [np.flatnonzero(folds != fold) for fold in range(10)]
        betas = np.array([estimate(sample.take(rows), "lasso", penalty * len(rows) / n).beta for rows in trained])
        return losses(np.vecdot(betas[folds], sample.x), sample.y).mean()

    assert held_out_loss(estimate(sample, "lasso").penalty) < min(map(held_out_loss, np.geomspace(0.5, 30, 8))) + 1e-3


def test_the_copies_of_a_row_do_not_vouch_for_it_in_tuning(samples):
    sample, procedure = samples.draw(100, np.zeros(30)), Procedure("lasso")
    full, rows = procedure.develop(sample), np.repeat(np.arange(100), 3)
    assert procedure.repeat(sample, rows, full).estimate.penalty == pytest.approx(3 * full.estimate.penalty)
    assert estimate(sample.take(rows), "lasso").penalty < full.estimate.penalty


def test_a_predictor_without_a_slope_stays_while_its_interaction_does(samples):
    x = np.random.default_rng(0).normal(size=(400, 3))
    sample = samples.of(np.c_[x, x[:, 0] * x[:, 1]], x[:, 0] * x[:, 1] > 0)
    procedure = Procedure("lasso", 60.0, [*single_blocks("abc"), Block(frozenset("ab"), np.array([4]))])
    developed = procedure.develop(sample)
    assert procedure.kept_blocks(developed) == [0, 1, 3]
    assert np.flatnonzero(developed.estimate.beta).tolist() == [0, 3]


def test_a_kept_predictor_that_separates_is_named(samples):
    x = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.raises(Separated) as refusal:
        Procedure("lasso", blocks=single_blocks("ab"), keep=frozenset("b")).develop(samples.of(x, x[:, 1] > 0))
    assert refusal.value.columns[1:].tolist() == [False, True]
