"""The resampler with its shortcuts, held to the one that only refits. Large samples must need few refits."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from service.errors import Unusable
from service.modeling.validate.refitter import FoldScores, Refitter
from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.settings import Limits
from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import Sample, expit, firth_likelihood
from service.stats.fit.procedure import Procedure
from service.stats.fit.selection import Block
from service.stats.shortcuts.selection_bounds import selected_without_each_row


def refitted_risk(sample, procedure, row):
    rest = np.arange(len(sample.y)) != row if sample.patients is None else sample.patients != sample.patients[row]
    fold = procedure.develop(sample.take(np.flatnonzero(rest)))
    return expit(sample.logits(fold.widen(fold.estimate.beta))[row])


def resampler(sample, procedure, seconds=120, **options):
    """`seconds` limits the estimated work, and so the number of refits."""
    return Resampler(sample, procedure, Work(Limits(max_work_seconds=seconds)), **options)


def leave_one_out(sample, procedure, seconds=120):
    return resampler(sample, procedure, seconds).leave_one_out(0.5)


def with_weights_and_offset(sample):
    rng = np.random.default_rng(1)
    weights = rng.lognormal(0, 0.8, len(sample.y))
    return replace(sample, weights=weights / weights.mean(), offset=rng.normal(size=len(sample.y)) / 2)


def single_blocks(width):
    return [Block(frozenset([str(j)]), np.array([j])) for j in range(1, width)]


def with_separated_level(samples, n, members, visits=1):
    drawn = samples.draw(n, [1, -0.5, 0.2], visits=visits)
    level = (drawn.y == 0) & (np.cumsum(drawn.y == 0) <= members)
    return samples.of(np.c_[drawn.x[:, 1:], level], drawn.y, drawn.patients), np.flatnonzero(level)


PROCEDURES = {
    "auto": Procedure(),
    "firth": Procedure("firth"),
    "ridge": Procedure("ridge", 2.0),
    "selection": Procedure(blocks=single_blocks(4), select=True),
    "selection that keeps one": Procedure(blocks=single_blocks(4), select=True, keep=frozenset("3")),
}


@pytest.mark.parametrize(("weighted", "visits"), [(False, 1), (True, 1), (False, 2), (True, 2)])
@pytest.mark.parametrize("name", PROCEDURES)
def test_without_the_shortcuts_every_answer_is_the_same(samples, name, weighted, visits):
    sample = samples.draw(40, [1.5, 0.5, 0], visits=visits, seed=3)
    sample = with_weights_and_offset(sample) if weighted else sample

    def answers(use_shortcuts):
        own, tally = resampler(sample, PROCEDURES[name], use_shortcuts=use_shortcuts), Counter()
        singly, (folded, _) = own.leave_one_out(0.5), own.k_fold(4, 1, seed=1)
        resampled = [logits for _, logits in own.bootstrap(4, 1, tally)]
        return expit(np.vstack([singly.logits, folded.logits, resampled])), [singly.tally, folded.tally, tally]

    (risks, tallies), (plain_risks, plain_tallies) = answers(True), answers(False)

    assert_allclose(risks, plain_risks, atol=1e-6, rtol=0)
    assert tallies == plain_tallies


@pytest.mark.parametrize("procedure", [Procedure("lasso", blocks=single_blocks(4)), Procedure("ridge")])
def test_a_penalty_is_tuned_again_in_each_fold(samples, procedure):
    sample = with_weights_and_offset(samples.draw(80, [1.5, 0.5, 0]))

    held_out, folds = resampler(sample, procedure).k_fold(3, 1, seed=1)

    penalties = set()
    for held in folds[0] == np.arange(3)[:, None]:
        again = procedure.develop(sample.take(np.flatnonzero(~held)))
        assert_allclose(held_out.logits[0, held], sample.logits(again.widen(again.estimate.beta))[held], atol=1e-5)
        penalties.add(again.estimate.penalty)
    assert len(penalties) == 3


@pytest.mark.parametrize(("choice", "visits"), [("auto", 1), ("auto", 3), ("firth", 1)])
def test_weights_offsets_and_patients_need_few_refits(samples, choice, visits):
    sample = with_weights_and_offset(samples.draw(30_000, [1, -0.5, 0.2], visits=visits))

    risks = expit(leave_one_out(sample, Procedure(choice), seconds=1).logits[0])

    rows = [0, *np.argsort(sample.weights)[-2:]]
    assert_allclose(risks[rows], [refitted_risk(sample, Procedure(choice), row) for row in rows], atol=1e-6, rtol=0)


@pytest.mark.parametrize(("slope", "wild", "outcome"), [(1, 9999, 1), (0.3, 999_999, 0)])
def test_one_wild_value_leaves_the_series_usable(samples, slope, wild, outcome):
    drawn = samples.draw(20_000, [slope, -0.5])
    x, row = drawn.x[:, 1:].copy(), (drawn.y == outcome).argmax()
    x[row, 0] = wild
    sample = samples.of(x, drawn.y)

    risks = expit(leave_one_out(sample, Procedure(), seconds=0.2).logits[0])

    rows = [row, 100, *x[:, 1].argsort()[:2]]
    assert_allclose(risks[rows], [refitted_risk(sample, Procedure(), row) for row in rows], atol=1e-6, rtol=0)


def test_many_terms_need_few_refits(samples):
    sample = samples.draw(6000, np.full(40, 0.15))
    risks = expit(leave_one_out(sample, Procedure(), seconds=0.3).logits[0])
    rows = np.argsort(np.abs(risks - sample.y))[[-1, -1000]]
    assert_allclose(risks[rows], [refitted_risk(sample, Procedure(), row) for row in rows], atol=1e-6, rtol=0)


def test_leave_one_out_matches_r(samples):
    # R: sapply(1:3, \(i) predict(glm(RES ~ BDI + GLU, binomial, d[-i, ]), d[i, ], type = "response"))
    risks = expit(leave_one_out(samples.read("bdi_glu"), Procedure()).logits[0, :3])
    assert_allclose(risks, [0.8667345375, 0.9864565581, 0.5361461939], atol=1e-6)


def test_repeated_rows_share_a_fold_unless_their_weights_differ(samples):
    rows = np.arange(3000)
    sample = replace(samples.of(rows % 2, rows % 7 < 2 + rows % 2), weights=np.where(rows % 3, 0.5, 2.0))
    plain = resampler(sample, Procedure(), seconds=0.2, use_shortcuts=False)

    assert plain.can_leave_one_out()
    held_out = plain.leave_one_out(0.5)

    # With one binary predictor, a held-out risk is the weighted event rate of the group's other rows.
    events, totals = (np.bincount(rows % 2, own)[rows % 2] - own for own in (sample.weights * sample.y, sample.weights))
    assert_allclose(expit(held_out.logits[0]), events / totals, atol=1e-9)
    assert held_out.tally["n"] == 3000


def test_a_refitter_takes_the_place_of_the_procedure(samples):
    sample = samples.of(np.arange(12) % 2, np.arange(12) < 6)

    def sum_of_training_rows(training, scored):
        return FoldScores(np.full(len(scored), training.sum() / 100), firth=0 in scored)

    own = resampler(sample, Procedure(), refitter=lambda _: Refitter(sum_of_training_rows, seconds=1))
    held_out = own.leave_one_out(0.5)

    assert_allclose(100 * held_out.logits[0], 66 - np.arange(12))
    assert held_out.tally == Counter(n=12, firth=1)
    assert_allclose(100 * own.logits, 66)
    for count, logits in own.bootstrap(3, 1, Counter()):
        assert_allclose(100 * logits, count @ np.arange(12))
    with pytest.raises(Unusable, match="too_much_work"):
        own.k_fold(6, 20, seed=1)


def test_given_folds_are_followed_and_fold_minus_one_always_trains(samples):
    sample, folds = samples.draw(60, [1]), np.arange(60)[None] % 3 - 1

    (logits,) = resampler(sample, Procedure()).score_folds(folds).logits

    assert np.isnan(logits[::3]).all()
    without = estimate(sample.take(np.flatnonzero(folds[0] != 1)))
    assert_allclose(logits[2::3], sample.logits(without.beta)[2::3], atol=1e-6)


@pytest.mark.parametrize(("n", "repeats"), [(100, 20), (1000, 5), (6000, 1)])
def test_the_repeats_follow_from_the_rows_alone(samples, n, repeats):
    sample = samples.draw(n, [1, 0, 0])
    for procedure in (Procedure(), Procedure("ridge"), PROCEDURES["selection"]):
        assert len(resampler(sample, procedure).draw_folds(10, None, seed=1)) == repeats


def test_too_much_work_is_known_beforehand(samples):
    sample = samples.draw(20_000, [1, 0.5, 0])

    assert resampler(sample, Procedure()).can_leave_one_out()
    assert resampler(sample, PROCEDURES["selection"]).can_leave_one_out()
    assert resampler(sample.take(np.arange(200)), Procedure("ridge")).can_leave_one_out()
    assert not resampler(sample.take(np.arange(2000)), Procedure("ridge")).can_leave_one_out()
    assert not resampler(sample, Procedure(), seconds=0.001).can_leave_one_out()
    tuned = resampler(sample, Procedure("ridge"))
    assert not tuned.can_leave_one_out()
    with pytest.raises(Unusable, match="too_much_work"):
        tuned.leave_one_out(0.5)
    assert tuned.k_fold(2, None, seed=1)[0].tally["n"] == 2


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


@pytest.mark.parametrize("gap", [-3e-8, -1e-10, 1e-10, 3e-8])
@pytest.mark.parametrize("n_rows", [60, 3000])
def test_a_risk_beside_the_threshold_falls_on_its_refits_side(samples, n_rows, gap):
    sample = with_weights_and_offset(samples.draw(n_rows, [1, -0.5, 0], 0))
    risk = refitted_risk(sample, Procedure(), 7)

    held_out = resampler(sample, Procedure()).leave_one_out(risk + gap)

    assert expit(held_out.logits[0, 7]) == pytest.approx(risk, abs=2e-11, rel=0)
