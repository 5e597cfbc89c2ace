"""The shortcuts for Firth's estimate and for selection, held to developing the model again without each row."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.settings import Limits
from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import Sample, expit, firth_likelihood
from service.stats.fit.procedure import Procedure
from service.stats.fit.selection import Block
from service.stats.shortcuts.firth_chord import neighbourhood
from service.stats.shortcuts.selection_loo import selected_without_each_row
from service.stats.shortcuts.series import held_out_logits


def refitted_risk(sample, procedure, row):
    rest = np.arange(len(sample.y)) != row if sample.patients is None else sample.patients != sample.patients[row]
    fold = procedure.develop(sample.take(np.flatnonzero(rest)))
    return expit(sample.x[row] @ fold.widen(fold.estimate.beta))


def leave_one_out(sample, procedure, seconds=120):
    return Resampler(sample, procedure, Work(Limits(max_work_seconds=seconds))).leave_one_out(0.5)


def with_separated_level(samples, n, members, visits=1):
    drawn = samples.draw(n, [1, -0.5, 0.2], visits=visits)
    level = (drawn.y == 0) & (np.cumsum(drawn.y == 0) <= members)
    return samples.of(np.c_[drawn.x[:, 1:], level], drawn.y, drawn.patients), np.flatnonzero(level)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), choice=st.sampled_from(["auto", "firth"]))
def test_firth_shortcuts_vouch_only_for_what_a_refit_gives(samples, kind, seed, choice):
    sample = samples.hard(kind, seed)
    if near := neighbourhood(sample, estimate(sample, choice), choice):
        by_series, trusted = held_out_logits(near)
        strain = near.q * np.abs(sample.y - expit(near.fit.point.eta))
        hardest = np.r_[np.argsort(strain)[-3:], np.argsort(strain * trusted)[-2:], near.q.argmax()]
        for row, beta, settled in zip(hardest, *near.leaving_out(hardest), strict=True):
            for eta in [by_series[row]] * int(trusted[row]) + [sample.x[row] @ beta] * int(settled):
                assert expit(eta) == pytest.approx(refitted_risk(sample, Procedure(choice), row), abs=1e-6)


@pytest.mark.parametrize(("n", "visits"), [(300, 1), (300, 3), (4000, 1), (30_000, 1)])
def test_one_separated_level_needs_few_refits(samples, n, visits):
    sample, level = with_separated_level(samples, n, 5, visits)
    held_out = leave_one_out(sample, Procedure(), seconds=3)
    rows = [*level[:2], *np.abs(sample.x[:, 1:4]).argmax(axis=0), *range(n - 5, n)]
    expected = [refitted_risk(sample, Procedure(), row) for row in rows]
    assert_allclose(expit(held_out.logits[0, rows]), expected, atol=1e-6, rtol=0)
    assert held_out.tally["firth"] == n // visits


def test_the_fold_that_ends_the_separation_takes_maximum_likelihood(samples):
    sample, (lone,) = with_separated_level(samples, 3000, 1)
    held_out = leave_one_out(sample, Procedure(), seconds=3)
    without = estimate(sample.take(np.delete(np.arange(3000), lone)).keep(np.arange(4)), "ml")
    assert held_out.logits[0, lone] == pytest.approx(sample.x[lone, :4] @ without.beta, abs=1e-6)
    assert held_out.tally["firth"] == 2999


@pytest.mark.parametrize("seed", range(3))
def test_firth_reaches_its_maximum_when_thousands_of_rows_are_separated(samples, seed):
    x = np.random.default_rng(seed).normal(size=(6000, 2))
    sample = samples.of(x, x @ [1, 0.4] > 0)
    for row in np.argsort(np.abs(x @ [1, 0.4]))[:3]:
        fold = Sample(x=np.delete(sample.x, row, axis=0), y=np.delete(sample.y, row))
        beta = estimate(fold).fit.beta
        values = [firth_likelihood(fold, beta * factor).value for factor in (0.99, 1, 1.01)]
        assert values[1] > max(values[0], values[2])


def single_blocks(width):
    return [Block(frozenset([str(j)]), np.array([j])) for j in range(1, width)]


@pytest.mark.parametrize("choice", ["auto", "firth"])
def test_leave_one_out_repeats_the_selection(samples, choice):
    sample = samples.draw(120, [1, 0.3, 0.25, 0.2, 0], seed=5)
    procedure = Procedure(choice, select=True, blocks=[*single_blocks(5), Block(frozenset("12"), np.array([5]))])
    expected = [refitted_risk(sample, procedure, row) for row in range(120)]
    assert_allclose(expit(leave_one_out(sample, procedure).logits[0]), expected, atol=1e-6, rtol=0)
    decided = selected_without_each_row(sample, procedure.blocks, lambda: None)
    assert len(decided) > 1
    assert sum(len(rows) for _, rows in decided) > 60


def test_nearly_collinear_terms_keep_the_selection_shortcut(samples):
    drawn = samples.draw(300, [1, 0.3, 0.5, 0], seed=2)
    sample = samples.of(np.c_[drawn.x[:, 1] + 1e-4 * drawn.x[:, 4], drawn.x[:, 1:4]], drawn.y)
    procedure = Procedure(select=True, blocks=[Block(frozenset("a"), np.array([1, 2])), *single_blocks(5)[2:]])

    decided = selected_without_each_row(sample, procedure.blocks, lambda: None)

    assert sum(len(rows) for _, rows in decided) > 150
    for columns, rows in decided:
        for row in rows[:10]:
            assert procedure.develop(sample.take(np.delete(np.arange(300), row))).columns.tolist() == columns.tolist()


@settings(max_examples=4, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_a_decided_fold_selects_what_a_refit_selects(samples, kind, seed):
    sample = samples.hard(kind, seed)
    procedure, everyone = Procedure(select=True, blocks=single_blocks(sample.x.shape[1])), np.arange(len(sample.y))
    for columns, rows in selected_without_each_row(sample, procedure.blocks, lambda: None):
        for row in rows[:4]:
            assert procedure.develop(sample.take(np.delete(everyone, row))).columns.tolist() == columns.tolist()
