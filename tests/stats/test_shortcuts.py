"""Each shortcut, held to the plain refit on awkward samples with weights, offsets and patients.

A shortcut may decline any fold, so each test also counts the folds that were answered.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from service.modeling.validate.refitter import procedure_refitter
from service.stats.fit.likelihood import Sample, expit
from service.stats.fit.procedure import Procedure
from service.stats.fit.selection import Block
from service.stats.shortcuts import chord, firth_chord, firth_series, patient_series, series
from service.stats.shortcuts.arrowhead import LevelLayout
from service.stats.shortcuts.firth_reference import FirthReference
from service.stats.shortcuts.likelihood_grid import row_groups
from service.stats.shortcuts.reference import ReferenceFit
from service.stats.shortcuts.selection_batch import BatchSelection
from service.stats.shortcuts.selection_bounds import selected_without_each_row
from service.stats.splits import bootstrap_counts

SEEDS = range(2)
KINDS = ["plain", "tiny", "wide", "outlier", "rare_events", "rare_levels", "strong", "heavy_tails"]
KINDS += ["large", "levels", "large_separated"]
LIKELIHOODS = [Procedure("auto"), Procedure("ridge", 1.0)]
FIRTHS = [Procedure("auto"), Procedure("firth")]


def awkward_samples(samples, weighted, visits=1):
    """Every kind with each seed. Odd seeds get an offset. A patient has up to `visits` rows, anywhere in the sample."""
    for seed, kind in product(SEEDS, KINDS):
        rng = np.random.default_rng([seed, KINDS.index(kind)])
        if kind == "large":
            sample = samples.draw(rng.integers(500, 2500), rng.normal(size=rng.integers(1, 6)), seed=seed)
        elif kind == "levels":
            sample = with_levels(samples, rng)
        elif kind == "large_separated":
            drawn = samples.draw(3000, rng.normal(size=2), seed=seed)
            sample = samples.of(np.c_[drawn.x[:, 1:], (drawn.y == 0) & (np.arange(3000) < 20)], drawn.y)
        else:
            sample = samples.hard(kind, rng.integers(10**6))
        n = len(sample.y)
        weights = rng.lognormal(0, 0.8, n)
        patients = np.unique(rng.permutation(n) // visits // rng.integers(1, 3, n), return_inverse=True)[1]
        yield replace(
            sample,
            weights=weights / weights.mean() if weighted else None,
            offset=rng.normal(0.5, 1, n) if seed % 2 else None,
            patients=patients if visits > 1 else None,
        )


def with_levels(samples, rng):
    """Twelve levels between two numbers. Level 3 has no events."""
    level, x = rng.permutation(300) % 12, rng.normal(size=(2, 300))
    y = (rng.logistic(size=300) < x[0] + rng.normal(size=12)[level] / 2) & (level != 3)
    return samples.of(np.c_[x[0], level[:, None] == np.arange(1, 12), x[1]], y)


def references(samples, procedures, firth, weighted, visits=1):
    """Each reference fit that the shortcuts would be given, with the plain way to score a fold."""
    for sample, procedure in product(awkward_samples(samples, weighted, visits), procedures):
        full = procedure.develop(sample)
        found = full.estimate
        if (found.estimator == "firth") != firth:
            continue
        reference = ReferenceFit(sample, found.fit, found.penalty)
        if firth:
            reference = FirthReference.of(sample, found, for_separation=procedure.choice == "auto")
        if reference.fit.is_well_conditioned and (not firth or reference.shares_peak_with_refits):
            yield reference, procedure_refitter(sample, procedure, full, None).score


def check_hardest(reference, score, logits):
    """Compare the answered rows that moved most, or have most leverage, and count them."""
    rows = np.arange(len(logits))
    patients = rows if reference.sample.patients is None else reference.sample.patients
    answered = rows[~np.isnan(logits)]
    moved = np.abs(expit(logits[answered]) - expit(reference.eta[answered]))
    hardest = np.union1d(answered[np.argsort(moved)[-2:]], answered[np.argsort(reference.q[answered])[-1:]])
    for row in hardest:
        own = patients == patients[row]
        assert_allclose(expit(logits[own]), expit(score(rows[~own], rows[own]).logits), atol=1e-6, rtol=0)
    return len(hardest)


def by_series(compute):
    return lambda reference: compute(reference) if series.is_expandable(reference) else np.nan * reference.eta


def by_products(reference):
    """For two rows in three, so that there are tiles with and without wanted rows."""
    rows, logits = np.flatnonzero(np.arange(len(reference.q)) % 3 < 2), np.nan * reference.q
    logits[rows] = series.by_products(reference, rows, lambda _: None)
    return logits


def by_refits(leave_out):
    def logits(reference):
        strain = reference.q * np.abs(reference.residuals)
        rows, found = np.union1d(np.argsort(strain)[-8:], reference.q.argmax()), np.nan * strain
        found[rows] = reference.sample.paired_logits(rows, leave_out(reference, rows))
        return found

    return logits


ROW_SHORTCUTS = {
    "series by tensor": (by_series(series.by_tensor), False),
    "series by products": (by_series(by_products), False),
    "chord": (by_refits(chord.leave_out), False),
    "Firth series": (by_series(firth_series.held_out_logits), True),
    "Firth chord": (by_refits(firth_chord.leave_out), True),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ROW_SHORTCUTS)
def test_a_row_left_out_gets_the_risk_of_a_refit(samples, name, weighted):
    shortcut, firth = ROW_SHORTCUTS[name]
    cases = references(samples, FIRTHS if firth else LIKELIHOODS, firth, weighted)
    assert sum(check_hardest(reference, score, shortcut(reference)) for reference, score in cases) >= 10


@pytest.mark.parametrize("weighted", [False, True])
def test_a_patient_left_out_gets_the_risks_of_a_refit(samples, weighted):
    shortcut = by_series(lambda reference: patient_series.held_out_logits(reference, reference.sample.patients))
    cases = references(samples, LIKELIHOODS, False, weighted, visits=2)
    assert sum(check_hardest(reference, score, shortcut(reference)) for reference, score in cases) >= 10


def resamples(sample):
    """Two of the bootstrap, and two that lack a tenth of the patients."""
    rng = np.random.default_rng(0)
    patients = np.arange(len(sample.y)) if sample.patients is None else sample.patients
    folds = (rng.random((2, len(patients))) > 0.1)[:, patients]
    counts = np.vstack([bootstrap_counts(sample.y, patients, 2, rng), folds]).astype(np.uint8)
    return counts[(counts @ sample.y > 0) & (counts @ (1 - sample.y) > 0)]


def check_resamples(sample, score, counts, betas):
    rows, answered = np.arange(len(sample.y)), ~np.isnan(betas[:, 0])
    for count, beta in zip(counts[answered], betas[answered], strict=True):
        assert_allclose(expit(sample.logits(beta)), expit(score(rows.repeat(count), rows).logits), atol=1e-6, rtol=0)
    return answered.sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("firth", [False, True])
def test_a_resample_gets_the_risks_of_a_refit(samples, firth, weighted):
    n_checked = 0
    for reference, score in references(samples, FIRTHS if firth else LIKELIHOODS, firth, weighted):
        counts = resamples(reference.sample)
        betas = (firth_chord if firth else chord).refit(reference, counts)
        n_checked += check_resamples(reference.sample, score, counts, betas)
    assert n_checked >= 30


def test_a_fold_with_two_peaks_ends_at_the_one_that_a_refit_finds(samples):
    n_checked = 0
    for seed in range(20 * SEEDS.start, 20 * SEEDS.stop):
        rng = np.random.default_rng(seed)
        n = rng.integers(12, 150)
        x, rows = rng.normal(size=(n, 2)), np.arange(n)
        y = rng.logistic(size=n) < x @ rng.normal(size=2) * rng.choice([1, 2, 4])
        sample = samples.of(np.c_[x, rows < rng.integers(2, 5), rows > n - rng.integers(3, 7)], y)
        full = Procedure("firth").develop(sample)
        reference = FirthReference.of(sample, full.estimate, for_separation=False)
        if reference.shares_peak_with_refits:
            counts = np.vstack([resamples(sample), rows != 0, rows != n - 1]).astype(np.uint8)
            score = procedure_refitter(sample, Procedure("firth"), full, None).score
            n_checked += check_resamples(sample, score, counts, firth_chord.refit(reference, counts))
    assert n_checked >= 30


def selection_among(width):
    """The first two terms leave together if there are five or more. The last is an interaction if there are four."""
    blocks = [Block(frozenset([j]), np.array([j])) for j in range(1, width)]
    if width > 4:
        blocks[-1] = Block(frozenset([width - 2, width - 3]), blocks[-1].columns)
    if width > 5:
        blocks[:2] = [Block(frozenset([1]), np.array([1, 2]))]
    return Procedure(blocks=blocks, select=True)


def selection_samples(samples, weighted=False, visits=1):
    """The awkward samples that are not too wide, with three terms of noise for selection to drop."""
    for sample in awkward_samples(samples, weighted, visits):
        noise = np.random.default_rng(0).normal(size=(len(sample.y), 3))
        sample = replace(sample, x=np.asfortranarray(np.c_[sample.x, noise]))
        if sample.x.shape[1] < len(sample.y) / 2:
            yield sample, selection_among(sample.x.shape[1])


@pytest.mark.parametrize(("weighted", "visits"), [(False, 1), (True, 1), (False, 2), (True, 2)])
def test_selection_in_a_batch_ends_where_the_procedure_does(samples, weighted, visits):
    n_checked = 0
    for sample, procedure in selection_samples(samples, weighted, visits):
        counts, full = resamples(sample), procedure.develop(sample)
        found = BatchSelection(sample, procedure.blocks).select(counts)
        for count, kept, beta in zip(counts, found.kept, found.betas, strict=True):
            if kept.any():
                again = procedure.repeat(sample, np.arange(len(count)).repeat(count), full)
                assert np.flatnonzero(kept).tolist() == again.columns.tolist()
            if not np.isnan(beta[0]):
                assert again.estimate.estimator == "ml"
                expected = sample.logits(again.widen(again.estimate.beta))
                assert_allclose(expit(sample.logits(beta)), expit(expected), atol=1e-6, rtol=0)
                n_checked += 1
    assert n_checked >= 20


def test_a_decided_fold_selects_what_a_refit_selects(samples):
    n_checked = 0
    for sample, procedure in selection_samples(samples):
        for columns, rows in selected_without_each_row(sample, procedure.blocks, lambda: None):
            for row in rows[:2]:
                fold = sample.take(np.delete(np.arange(len(sample.y)), row))
                assert procedure.develop(fold).columns.tolist() == columns.tolist()
                n_checked += 1
    assert n_checked >= 10


def test_the_levels_are_found_beside_other_binary_terms(samples):
    level = np.arange(120) % 10
    sample = samples.of(np.c_[level == 5, level[:, None] == np.arange(1, 10), np.arange(120) < 60], level % 2)

    layout = LevelLayout.of(sample.x)

    assert layout.levels.tolist() == level.tolist()
    assert_allclose(np.c_[np.eye(10)[level], layout.others.T] @ layout.to_levels, sample.x, atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_likelihood_on_a_grid_is_the_sum_over_its_rows(weighted):
    rng = np.random.default_rng(0)
    x, offset, y = rng.standard_t(2, (2, 1500)), rng.normal(size=1500), rng.integers(2, size=1500).astype(float)
    x[1, ::2] = 0
    weights = rng.lognormal(size=1500) if weighted else None
    sample, first, second = Sample(x=x.T, y=y, weights=weights, offset=offset), np.linspace(-1, 2, 40), np.arange(5) / 4

    heights = sum(group.log_likelihood(sample) for group in row_groups(sample, first, second))

    eta = offset + first[:, None, None] * x[0] + second[:, None] * x[1]
    assert_allclose(heights, (y * eta - np.logaddexp(0, eta)) @ (weights if weighted else np.ones(1500)), rtol=1e-10)
