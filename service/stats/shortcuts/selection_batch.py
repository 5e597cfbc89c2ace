"""Backward selection in many folds at once. All folds take their steps together, so a step is a few array operations.

It follows `fit/selection.py`. A fold that has lost a column or meets a near tie is left to the plain procedure, as is
one that needs Wald tests under separation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, blocks
from service.stats.fit.likelihood import Sample, expit
from service.stats.fit.selection import Block
from service.stats.shortcuts.submodels import SubmodelFits, SubmodelFitter
from service.stats.splits import Counts

MOST_CELLS = 2**22
"""Rows times columns squared. The products of all pairs of columns are kept. Beyond this, plain fits are as quick."""

TIE = 1e-4
"""Changes in AIC that are closer than this are not told apart here. The bounds and fits are good to about 1e-6."""

NO_LOSS = 2e-9
"""A χ² below this is zero, as it often is under separation. The plain procedure rounds it so too."""

WORST_START = 8.0
"""How far a row's log-odds may lie on the wrong side at a fit's start. Further out, H hardly sees the row."""

LARGEST_CONDITION = 1e8
"""A block's covariance that is nearer to singular leaves Wald's χ² too few digits."""


@dataclass(frozen=True, eq=False)
class Selections:
    """For m folds: the columns `kept` (m, p), and the maximum likelihood estimate `betas` (m, p) on them.

    An undecided fold keeps no column. The estimate is NaN there, and where the selected model may be separated.
    """

    kept: Bools
    betas: Floats


class BatchSelection:
    """Selects among the `removable` blocks of one sample's columns."""

    def __init__(self, sample: Sample, removable: Sequence[Block]) -> None:
        self._sample, self._blocks = sample, removable
        width = sample.x.shape[1]
        self._fitter = SubmodelFitter(sample)
        self._membership = np.array([np.isin(np.arange(width), block.columns) for block in removable])
        self._savings = 2 * self._membership.sum(axis=1)
        # holds[i, j]: block i is an interaction that block j's predictor is part of.
        self._holds = np.array([[held.predictors < block.predictors for held in removable] for block in removable])

    def select(self, counts: Counts) -> Selections:
        shape = len(counts), self._sample.x.shape[1]
        found = Selections(np.zeros(shape, bool), np.full(shape, np.nan))
        with np.errstate(all="ignore"):
            for part in blocks(len(counts), self._sample.x.size // 16, fewest=8):
                self._select(counts[part].astype(np.float64), Selections(found.kept[part], found.betas[part]))
        return found

    def fold_seconds(self) -> float:
        """One fold, in which about half of the blocks go."""
        n_rows, n_columns = len(self._sample.y), len(self._membership.T)
        newton = 5e-6 + 1e-7 * n_columns**2 + n_rows * (2e-8 + 4e-11 * n_columns**2)
        bounds = 1.5e-8 * n_rows * len(self._blocks)
        return (1 + len(self._blocks) / 2) * (5 * newton + bounds)

    @cached_property
    def _start(self) -> Floats:
        """The fit of every column to all rows, or zero if that fails."""
        n_rows, width = self._sample.x.shape
        fit = self._fitter.maximise(np.ones((1, n_rows)), np.ones((1, width), bool), np.zeros((1, width)))
        start: Floats = fit.beta[0] if np.isfinite(fit.log_likelihood[0]) else np.zeros(width)
        return start

    def _select(self, counts: Floats, found: Selections) -> None:
        """Step all folds (m, n) backward together, and enter in `found` those that stop with every choice clear."""
        folds = np.flatnonzero(self._fitter.has_full_rank(counts))
        starts = np.tile(self._start, (len(folds), 1))
        fits = self._fitter.maximise(counts[folds], np.ones(starts.shape, bool), starts)
        by_wald = self._sample.needs_sandwich
        while (usable := fits.is_finite if by_wald else np.isfinite(fits.log_likelihood)).any():
            folds, fits = folds[usable], fits.take(usable)
            present = fits.kept @ self._membership.T
            free = present & ~(present @ self._holds)
            changes, reduced = self._wald_changes(fits, free) if by_wald else self._ratio_changes(fits, free)
            decided = self._is_clear(changes)
            stopped = decided & (changes.min(axis=1) > 0)
            found.kept[folds[stopped]] = fits.kept[stopped]
            found.betas[folds[stopped & fits.is_finite]] = fits.beta[stopped & fits.is_finite]
            folds, fits = folds[decided & ~stopped], reduced.take(decided & ~stopped)

    def _is_clear(self, changes: Floats) -> Bools:
        """Whether each fold's best option beats all others by TIE, or ties only with other blocks that lose nothing."""
        # Stopping is one more option, whose change in AIC is 0.
        options = np.c_[changes, np.zeros(len(changes))]
        contenders = options <= options.min(axis=1, keepdims=True) + TIE
        lose_nothing = options == np.r_[-self._savings, np.nan]
        is_clear: Bools = (contenders.sum(axis=1) == 1) | (lose_nothing | ~contenders).all(axis=1)
        return is_clear & ~np.isnan(changes).any(axis=1)

    def _ratio_changes(self, fits: SubmodelFits, free: Bools) -> tuple[Floats, SubmodelFits]:
        """The change in AIC (m, blocks) from dropping each free block, and each fold's fit without its best one.

        A block that cannot be the best gets a lower bound, and needs no fit. One that is not free gets infinity.
        """
        moves = self._moves_to_zero(fits, free)
        changes = np.full(free.shape, np.inf)
        folds, candidates = np.nonzero(free)
        changes[free] = self._least_ratios(fits, folds, moves[free]) - self._savings[candidates]
        reduced = fits.take(np.arange(len(free)))
        unfitted = free.copy()
        best = np.full(len(free), np.inf)
        # Each round fits, in each fold, the block with the lowest bound, while that could still be the best option.
        while True:
            bounds = np.where(unfitted, changes, np.inf)
            lowest = bounds.min(axis=1)
            # A bound that equals the best change is of a later block that can at most tie.
            folds = np.flatnonzero((lowest <= np.minimum(best, 0) + TIE) & (lowest != best))
            if not len(folds):
                return changes, reduced
            dropped = bounds[folds].argmin(axis=1)
            found = self._fit_without(fits.take(folds), dropped, moves[folds, dropped])
            chi2 = 2 * (fits.log_likelihood[folds] - found.log_likelihood)
            exact = np.where(np.abs(chi2) < NO_LOSS, 0, chi2) - self._savings[dropped]
            changes[folds, dropped] = exact
            unfitted[folds, dropped] = False
            improved = exact < best[folds]
            best[folds[improved]] = exact[improved]
            reduced.put(folds[improved], found.take(improved))

    def _wald_changes(self, fits: SubmodelFits, free: Bools) -> tuple[Floats, SubmodelFits]:
        """As `_ratio_changes`, with robust Wald tests in place of likelihood ratios."""
        sandwiches = self._sandwiches(fits)
        changes = np.full(free.shape, np.inf)
        for index, block in enumerate(self._blocks):
            folds = np.flatnonzero(free[:, index])
            beta = fits.beta[np.ix_(folds, block.columns)]
            chi2 = np.vecdot(beta, _solve_block(sandwiches, folds, block.columns, beta))
            changes[folds, index] = chi2 - self._savings[index]
        folds = np.flatnonzero(changes.min(axis=1) < 0)
        weakest = changes.argmin(axis=1)[folds]
        moves = self._moves_to_zero(fits, free)[folds, weakest]
        reduced = fits.take(np.arange(len(free)))
        reduced.put(folds, self._fit_without(fits.take(folds), weakest, moves))
        return changes, reduced

    def _moves_to_zero(self, fits: SubmodelFits, free: Bools) -> Floats:
        """(m, blocks, p): for each free block, the Newton step that brings its coefficients to zero."""
        moves = np.zeros((*free.shape, fits.beta.shape[1]))
        for index, block in enumerate(self._blocks):
            folds = np.flatnonzero(free[:, index])
            multipliers = _solve_block(fits.inverse, folds, block.columns, fits.beta[np.ix_(folds, block.columns)])
            moves[folds, index] = -np.matvec(fits.inverse[:, :, block.columns][folds], multipliers)
        return moves

    def _least_ratios(self, fits: SubmodelFits, folds: Ints, moves: Floats) -> Floats:
        """For each of these folds and its move to a smaller model, a lower bound on the likelihood-ratio χ².

        Take any risks α that satisfy the smaller model's score equations. Its ℓ is then at most Σ (y − α)·offset less
        the sum of their entropies (Fenchel duality). α = μ + λμ(1 − μ)·(x·move) satisfies them for any λ, and λ = 1 is
        nearly the best, so λ is cut only as far as keeps α between 0 and 1.
        """
        sample, tiny = self._sample, np.finfo(float).eps
        all_risks = expit(sample.logits(fits.beta))
        highest = np.empty(len(folds))
        for part in blocks(len(folds), 4 * len(sample.y), fewest=1):
            counts, risks = fits.counts[folds[part]], all_risks[folds[part]]
            changes = (moves[part] @ sample.x.T) * (counts > 0)
            rises = risks * changes
            overshoot = np.maximum(rises.max(axis=1), (rises - changes).max(axis=1))
            rises *= (1 - risks) / np.maximum(overshoot, 1)[:, None]
            alpha = np.clip(risks + rises, tiny, 1 - tiny)
            terms = alpha * np.log(alpha) + (1 - alpha) * np.log(1 - alpha)
            if sample.offset is not None:
                terms += (sample.y - alpha) * sample.offset
            highest[part] = np.vecdot(counts, terms)
        # Under complete separation μ itself solves no score equations, so all that is known is that χ² ≥ 0.
        log_likelihoods = fits.log_likelihood[folds]
        least = 2 * (log_likelihoods - highest)
        return np.where((log_likelihoods == 0) | (least < TIE), 0, least)

    def _sandwiches(self, fits: SubmodelFits) -> Floats:
        """(m, p, p): each fold's robust covariance, as `estimators.covariance` gives it on the fold's rows."""
        sample = self._sample
        residuals = sample.weighted(sample.y - expit(sample.logits(fits.beta)))
        if sample.patients is None:
            score_products = self._fitter.grams(fits.counts * residuals**2)
            n_patients = fits.counts.sum(axis=1)
        else:
            order = np.argsort(sample.patients, kind="stable")
            starts = np.flatnonzero(np.diff(sample.patients[order], prepend=-1))
            row_scores = (fits.counts * residuals).T[order, :, None] * sample.x[order, None]
            scores = np.add.reduceat(row_scores, starts).transpose(1, 0, 2)
            score_products = scores.mT @ scores
            n_patients = np.count_nonzero(fits.counts[:, order[starts]], axis=1)
        sandwiches: Floats = fits.inverse @ score_products @ fits.inverse
        sandwiches *= (n_patients / (n_patients - 1))[:, None, None]
        return sandwiches

    def _fit_without(self, fits: SubmodelFits, dropped: Ints, moves: Floats) -> SubmodelFits:
        kept = fits.kept & ~self._membership[dropped]
        starts = (fits.beta + moves) * kept
        # From a start that fits some row very badly, Newton's method does worse than from zero.
        wrong_side = (1 - 2 * self._sample.y) * self._sample.logits(starts) * (fits.counts > 0)
        starts[~(wrong_side.max(axis=1) < WORST_START)] = 0
        return self._fitter.maximise(fits.counts, kept, starts)


def _solve_block(matrices: Floats, folds: Ints, columns: Ints, vectors: Floats) -> Floats:
    """V⁻¹v (k, c), where V is these c columns' part of each of k folds' matrices. NaN where V is nearly singular."""
    parts = matrices[np.ix_(folds, columns, columns)]
    if len(columns) == 1:
        return vectors / parts[:, 0]
    variances, axes = np.linalg.eigh(parts)
    variances[variances[:, 0] * LARGEST_CONDITION < variances[:, -1]] = np.nan
    solved: Floats = np.matvec(axes, np.vecmat(vectors, axes) / variances)
    return solved
