"""Backward selection in many folds at once. All folds take their steps together, so a step is a few array operations.

It follows `fit/selection.py`, for folds in which the maximum likelihood estimate exists. A fold that is separated,
has lost a column or meets a tie is left to the plain procedure.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, blocks, invert
from service.stats.fit.likelihood import Sample, expit, losses
from service.stats.fit.selection import Block
from service.stats.fit.separation import LARGEST_VARIANCE
from service.stats.shortcuts.pairs import pairs, unpack_pairs
from service.stats.splits import Counts

MOST_CELLS = 2**22
"""Rows times columns squared. The products of all pairs of columns are kept. Beyond this, plain fits are as quick."""

DECREMENT_TOLERANCE = 1e-12
"""Newton's method stops at a step of 1e-6 standard errors, which it still takes. ℓ is then right to rounding."""

MOST_ITERATIONS = 15
"""A regular fit needs about five. One that takes this many is on its way to infinity."""

LONGEST_STEP = 4.0
"""A Newton step is shortened so that it changes no log-odds by more, which keeps it from overshooting."""

TIE = 1e-4
"""Changes in AIC that are closer than this are not told apart here. The bounds and fits are good to about 1e-6."""

JITTER = 1e-12
"""Added to the diagonal of H, so that a singular fold is set aside and does not fail the whole batch."""

LARGEST_CONDITION = 1e8
"""A block's covariance that is nearer to singular leaves Wald's χ² too few digits."""


@dataclass(frozen=True, eq=False)
class _Fits:
    """m fits, each to its own `counts` (m, n) of the rows and its own `kept` (m, p) columns.

    β (m, p) and H⁻¹ (m, p, p) are zero outside those. ℓ (m,) is NaN where no finite maximum was found.
    """

    counts: Floats
    kept: Bools
    beta: Floats
    inverse: Floats
    log_likelihood: Floats

    def take(self, places: Ints | Bools) -> "_Fits":
        return _Fits(*(getattr(self, field.name)[places] for field in fields(self)))

    def put(self, places: Ints, others: "_Fits") -> None:
        for field in fields(self):
            getattr(self, field.name)[places] = getattr(others, field.name)


class BatchSelection:
    """Selects among the `removable` blocks of one sample's columns."""

    def __init__(self, sample: Sample, removable: Sequence[Block]) -> None:
        self._sample, self._blocks = sample, removable
        width = sample.x.shape[1]
        self._pairs = pairs(sample.x.T)
        self._longest_row = float(np.vecdot(sample.x, sample.x).max())
        self._membership = np.array([np.isin(np.arange(width), block.columns) for block in removable])
        self._savings = 2 * self._membership.sum(axis=1)
        # holds[i, j]: block i is an interaction that block j's predictor is part of.
        self._holds = np.array([[held.predictors < block.predictors for held in removable] for block in removable])

    def refit(self, counts: Counts) -> Floats:
        """(m, p): the maximum likelihood estimate of each resample's selected model. NaN for a fold that is left."""
        betas = np.empty((len(counts), self._sample.x.shape[1]))
        with np.errstate(all="ignore"):
            for part in blocks(len(counts), self._sample.x.size // 16, fewest=8):
                betas[part] = self._select(counts[part].astype(np.float64))
        return betas

    def fold_seconds(self) -> float:
        """One fold, in which about half of the blocks go."""
        n_rows, n_columns = len(self._sample.y), len(self._membership.T)
        newton = 5e-6 + 1e-7 * n_columns**2 + n_rows * (2e-8 + 4e-11 * n_columns**2)
        bounds = 1.5e-8 * n_rows * len(self._blocks)
        return (1 + len(self._blocks) / 2) * (5 * newton + bounds)

    @cached_property
    def _start(self) -> Floats:
        """The fit of every column to all rows if it exists, and otherwise zero."""
        n_rows, width = self._sample.x.shape
        fit = self._maximise(np.ones((1, n_rows)), np.ones((1, width), bool), np.zeros((1, width)))
        start: Floats = fit.beta[0] if np.isfinite(fit.log_likelihood[0]) else np.zeros(width)
        return start

    def _select(self, counts: Floats) -> Floats:
        selected = np.full((len(counts), len(self._start)), np.nan)
        fits = self._maximise(counts, np.ones(selected.shape, bool), np.tile(self._start, (len(counts), 1)))
        folds = np.flatnonzero(np.isfinite(fits.log_likelihood))
        fits = fits.take(folds)
        while len(folds):
            present = fits.kept @ self._membership.T
            free = present & ~(present @ self._holds)
            test = self._wald_changes if self._sample.needs_sandwich else self._ratio_changes
            changes, reduced = test(fits, free)
            # Stopping is one more option, whose change in AIC is 0.
            best, runner_up = np.sort(np.c_[changes, np.zeros(len(folds))], axis=1)[:, :2].T
            decided = (runner_up - best > TIE) & ~np.isnan(changes).any(axis=1)
            stopped = decided & (best == 0)
            selected[folds[stopped]] = fits.beta[stopped]
            going = decided & ~stopped & np.isfinite(reduced.log_likelihood)
            folds, fits = folds[going], reduced.take(going)
        return selected

    def _ratio_changes(self, fits: _Fits, free: Bools) -> tuple[Floats, _Fits]:
        """The change in AIC (m, blocks) from dropping each free block, and each fold's fit without its best one.

        A block that cannot be the best gets a lower bound, and needs no fit. One that is not free gets infinity.
        """
        moves = self._moves_to_zero(fits, free)
        changes = np.full(free.shape, np.inf)
        folds, candidates = np.nonzero(free)
        changes[free] = self._least_ratios(fits, folds, moves[free]) - self._savings[candidates]
        reduced = fits.take(np.arange(len(free)))

        def fit_without(folds: Ints, dropped: Ints) -> _Fits:
            found = self._fit_without(fits.take(folds), dropped, moves[folds, dropped])
            changes[folds, dropped] = 2 * (fits.log_likelihood[folds] - found.log_likelihood) - self._savings[dropped]
            return found

        favourites = changes.argmin(axis=1)
        folds = np.flatnonzero(changes.min(axis=1) <= TIE)
        reduced.put(folds, fit_without(folds, favourites[folds]))

        to_beat = np.minimum(changes[np.arange(len(free)), favourites], 0)
        is_rival = (changes <= to_beat[:, None] + TIE) & (np.arange(free.shape[1]) != favourites[:, None])
        folds, rivals = np.nonzero(is_rival)
        rival_fits = fit_without(folds, rivals)
        won = changes.argmin(axis=1)[folds] == rivals
        reduced.put(folds[won], rival_fits.take(won))
        return changes, reduced

    def _wald_changes(self, fits: _Fits, free: Bools) -> tuple[Floats, _Fits]:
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

    def _moves_to_zero(self, fits: _Fits, free: Bools) -> Floats:
        """(m, blocks, p): for each free block, the Newton step that brings its coefficients to zero."""
        moves = np.zeros((*free.shape, fits.beta.shape[1]))
        for index, block in enumerate(self._blocks):
            folds = np.flatnonzero(free[:, index])
            multipliers = _solve_block(fits.inverse, folds, block.columns, fits.beta[np.ix_(folds, block.columns)])
            moves[folds, index] = -np.vecmat(multipliers, fits.inverse[folds[:, None], block.columns])
        return moves

    def _least_ratios(self, fits: _Fits, folds: Ints, moves: Floats) -> Floats:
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
        return 2 * (fits.log_likelihood[folds] - highest)

    def _sandwiches(self, fits: _Fits) -> Floats:
        """(m, p, p): each fold's robust covariance, as `estimators.covariance` gives it on the fold's rows."""
        sample = self._sample
        residuals = sample.weighted(sample.y - expit(sample.logits(fits.beta)))
        if sample.patients is None:
            score_products = unpack_pairs((fits.counts * residuals**2) @ self._pairs.T, sample.x.shape[1])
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

    def _fit_without(self, fits: _Fits, dropped: Ints, moves: Floats) -> _Fits:
        kept = fits.kept & ~self._membership[dropped]
        return self._maximise(fits.counts, kept, (fits.beta + moves) * kept)

    def _maximise(self, counts: Floats, kept: Bools, start: Floats) -> _Fits:
        """Newton's method for all at once. A column that is not kept gets a row of the identity in H, and no step."""
        sample, (n_fits, width) = self._sample, kept.shape
        fits = _Fits(counts, kept, start.copy(), np.zeros((n_fits, width, width)), np.full(n_fits, np.nan))
        active = np.flatnonzero(np.isfinite(start).all(axis=1))
        for _ in range(MOST_ITERATIONS):
            if not len(active):
                break
            weights, eta = sample.weighted(counts[active]), sample.logits(fits.beta[active])
            both_kept = kept[active, :, None] & kept[active, None, :]
            risks = expit(eta)
            gradients = (weights * (sample.y - risks)) @ sample.x
            information = unpack_pairs((weights * risks * (1 - risks)) @ self._pairs.T, width)
            inverse = invert(np.where(both_kept, information + JITTER * np.eye(width), np.eye(width))) * both_kept
            steps = np.matvec(inverse, gradients)
            longest_changes = np.abs(steps @ sample.x.T).max(axis=1)
            fits.beta[active] += steps / np.maximum(longest_changes / LONGEST_STEP, 1)[:, None]

            # With q bounded, so small a decrement proves that the maximum is finite, as in `fit/separation.py`.
            largest_q = np.abs(np.einsum("mii->m", inverse)) * self._longest_row
            regular = largest_q < LARGEST_VARIANCE
            done = regular & (np.abs(np.vecdot(steps, gradients)) < DECREMENT_TOLERANCE)
            fits.inverse[active[done]] = inverse[done]
            fits.log_likelihood[active[done]] = -np.vecdot(weights[done], losses(eta[done], sample.y))
            active = active[regular & ~done]
        return fits


def _solve_block(matrices: Floats, folds: Ints, columns: Ints, vectors: Floats) -> Floats:
    """V⁻¹v (k, c), where V is these c columns' part of each of k folds' matrices. NaN where V is nearly singular."""
    parts = matrices[np.ix_(folds, columns, columns)]
    if len(columns) == 1:
        return vectors / parts[:, 0]
    variances, axes = np.linalg.eigh(parts)
    variances[variances[:, 0] * LARGEST_CONDITION < variances[:, -1]] = np.nan
    solved: Floats = np.matvec(axes, np.vecmat(vectors, axes) / variances)
    return solved
