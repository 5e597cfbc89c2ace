"""Many folds refitted at once by Firth's method. The notation is that of `reference.py` and `firth_reference.py`.

A fold's gradient is Σ (aⱼ(yⱼ − μⱼ) + hⱼ(½ − μⱼ)) xⱼ with its own leverages, so each step needs its own H. Only the
penalty's Hessian S is held at the reference fit. Coefficients (m, p) are NaN for a fold that did not converge nearby.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, blocks
from service.stats.cost import chord_iterations
from service.stats.fit.estimators import COLD_START_ROWS
from service.stats.fit.likelihood import expit
from service.stats.shortcuts import chord
from service.stats.shortcuts.arrowhead import Arrowhead
from service.stats.shortcuts.firth_reference import FirthReference
from service.stats.shortcuts.pairs import pairs, unpack_pairs
from service.stats.splits import Counts

MOST_COLUMNS = 150
"""With more, one fit at a time is as quick."""

NEARLY_SINGULAR = 1e3
"""A fold with this many times less information than the whole sample, in some direction, has all but lost a column."""

JITTER = 1e-13
"""This share of H is added to each fold's, so that a singular one is set aside and does not fail the whole batch."""

LARGEST_LINEAR_LEVERAGE = 0.25
"""Without a row of more leverage, a linear guess at the fold's fit can overshoot. It starts from the reference fit."""

LAST_INTERCEPT_STEP = 3e-4
"""Newton's method leaves an error of half its last step squared, here 5e-8."""

MOST_INTERCEPT_STEPS = 8

UNCERTAIN_Q = 3.0
VERY_UNCERTAIN_Q = 8.0
SMALL_RESIDUAL = 0.12
SEPARATED_SHRINKAGE = 0.9
"""The signs of a second peak, set by search on small samples with rare levels. See `may_have_second_peak`."""

LARGEST_ODDS = 1e150
"""Odds are capped so that they stay finite. A risk of 1e-150 is as good as 0."""


def refit(reference: FirthReference, counts: Counts) -> Floats:
    """The estimate on each of m resamples."""
    return _solve(reference, counts, np.zeros((len(counts), len(reference.beta))), np.ones(len(counts)))


def leave_out(reference: FirthReference, rows: Ints) -> Floats:
    """The estimate without each of m rows. The first move undoes that row's share of the gradient."""
    counts = np.ones((len(rows), len(reference.q)), np.uint8)
    counts[np.arange(len(rows)), rows] = 0
    leverages = reference.leverages[rows]
    own_gradients = reference.residuals[rows] + leverages * (0.5 - expit(reference.eta[rows]))
    lengths = np.where(leverages < LARGEST_LINEAR_LEVERAGE, -own_gradients * (1 + leverages), 0)
    first_moves = lengths[:, None] * reference.sample.x[rows] @ reference.penalised_inverse
    return _solve(reference, counts, first_moves, chord.own_relevance(reference, rows))


def fold_seconds(reference: FirthReference, changed_share: float) -> float:
    """One fold in a batch, if it changes this share of the rows. 0 stands for `leave_out`."""
    n_rows, n_columns = len(reference.eta), len(reference.beta)
    n_pairs = (len(reference.layout.others) + 1) ** 2
    per_pair = 5e-11 + 6e-10 * min(n_rows / 4e6, 1)  # The more rows, the fewer folds share a batch.
    iteration = n_rows * (1.2e-8 + per_pair * n_pairs) + 2e-8 * n_pairs + 1e-7 * n_columns
    return (1 + 2 * chord_iterations(n_rows, n_columns, changed_share)) * iteration


def _solve(reference: FirthReference, counts: Counts, first_moves: Floats, relevance: Floats) -> Floats:
    """(m, p): each fold's Firth estimate with its intercept refitted, or NaN where a plain refit must decide."""
    usable = np.ones(len(counts), bool)
    if reference.separated_rows is not None:
        usable = counts[:, reference.separated_rows].max(axis=1) > 0
    batch = _Batch(reference, counts)
    moves = chord.iterate(reference, batch.newton_steps, first_moves, usable, relevance, is_chord=False)
    # A plain refit of a small fold starts from scratch, and so may climb another peak than the nearest.
    small = np.flatnonzero(~np.isnan(moves[:, 0]) & (counts.sum(axis=1) <= COLD_START_ROWS))
    if len(small):
        moves[small[batch.may_have_second_peak(small, moves[small])]] = np.nan
    solved = np.flatnonzero(~np.isnan(moves[:, 0]))
    moves[solved] = batch.with_refitted_intercepts(solved, moves[solved])
    return reference.beta + moves


@dataclass(frozen=True, eq=False)
class _Chunk:
    """r rows of one level, as k folds see them: `y` is (r,), and `weights`, `risks` and `curvatures` are (k, r).

    `terms` (1 + d, r) is ones, then the other columns. `weights` are the fold's counts times any sampling weights.
    """

    level: int
    terms: Floats
    y: Floats
    weights: Floats | Counts
    risks: Floats
    curvatures: Floats

    def add_products(self, totals: Floats, values: Floats) -> None:
        """Add Σ value·x over these rows to `totals` (k, L + d), for values (k, r)."""
        sums = values @ self.terms.T
        totals[:, self.level] += sums[:, 0]
        totals[:, totals.shape[1] - len(self.terms) + 1 :] += sums[:, 1:]


def _changes(moves: Floats, level: int, terms: Floats) -> Floats:
    """(k, r): what each move (k, L + d) adds to the log-odds of r rows of one level."""
    slopes = moves[:, moves.shape[1] - len(terms) + 1 :]
    return np.hstack([moves[:, level, None], slopes]) @ terms


class _Batch:
    """m folds, with the rows sorted by level. The methods take k of those folds, and their moves (k, p)."""

    def __init__(self, reference: FirthReference, counts: Counts) -> None:
        sample, layout = reference.sample, reference.layout
        self._reference, self._layout = reference, layout
        order = np.argsort(layout.levels, kind="stable") if layout.n_levels > 1 else slice(None)
        self._terms = np.vstack([np.ones(len(sample.y)), layout.others[:, order]])
        self._counts = counts[:, order]
        self._y, self._eta = sample.y[order], reference.eta[order]
        self._weights = None if sample.weights is None else sample.weights[order]
        self._level_ends = np.cumsum(np.bincount(layout.levels)).tolist()
        self._full_information = layout.arrowhead(reference.information)
        self._jitter = layout.arrowhead(JITTER * reference.information)
        self._penalty_information = layout.arrowhead(reference.penalty_information)

    def newton_steps(self, folds: Ints, moves: Floats) -> Floats:
        """(k, p), or NaN for a fold that has all but lost a column."""
        information = self._information(folds, moves)
        with np.errstate(all="ignore"):
            inverse = information.inverse_entries()
            gradients = self._gradients(folds, moves, inverse)
            steps = (information + self._penalty_information).solve(gradients) @ self._layout.from_levels.T
            usable = np.abs(inverse.trace_with(self._full_information)) < NEARLY_SINGULAR
        return np.where(usable[:, None], steps, np.nan)

    def with_refitted_intercepts(self, folds: Ints, moves: Floats) -> Floats:
        """The moves with Σ a(y − μ) brought to zero by the intercept, in steps of at most 1. NaN where that failed."""
        moves = moves.copy()
        moves[:, 0] += self._reference.intercept_shift
        for _ in range(MOST_INTERCEPT_STEPS):
            residual_sums, curvature_sums = np.zeros((2, len(folds)))
            for chunk in self._chunks(folds, moves):
                residual_sums += np.vecdot(chunk.y - chunk.risks, chunk.weights)
                curvature_sums += chunk.curvatures.sum(axis=1)
            steps = np.clip(residual_sums / curvature_sums, -1, 1)
            moves[:, 0] += steps
            converged = np.abs(steps) < LAST_INTERCEPT_STEP
            if converged.all():
                break
        return np.where(converged[:, None], moves, np.nan)

    def may_have_second_peak(self, folds: Ints, moves: Floats) -> Bools:
        """Which folds have a well fitted row whose log-odds are uncertain, and which is not separated.

        The penalty gains from bringing such a row's risk towards ½, at little cost in ℓ. That can make a second peak,
        as for a rare level with one likely event and one likely non-event. A separated row is harmless. It shows by
        its shrinkage: a Newton step on ℓ alone would take its log-odds outward by 1 or more. Any row whose
        log-odds are very uncertain counts too.
        """
        information = self._information(folds, moves)
        inverse = information.inverse_entries()
        scores = np.zeros(moves.shape)
        for chunk in self._chunks(folds, moves):
            chunk.add_products(scores, (chunk.y - chunk.risks) * chunk.weights)
        steps = information.solve(scores)
        doubtful = np.zeros(len(folds), bool)
        for chunk in self._chunks(folds, moves):
            shrinkage = (2 * chunk.y - 1) * _changes(steps, chunk.level, chunk.terms)
            q = chunk.weights * inverse.quadratic_forms(chunk.level, chunk.terms)
            well_fitted = np.abs(chunk.y - chunk.risks) < SMALL_RESIDUAL
            doubtful |= ((q > UNCERTAIN_Q) & well_fitted & (shrinkage < SEPARATED_SHRINKAGE)).any(axis=1)
            doubtful |= (q > VERY_UNCERTAIN_Q).any(axis=1)
        return doubtful

    def _information(self, folds: Ints, moves: Floats) -> Arrowhead:
        """H = Σ wxxᵀ over each fold's rows, at the reference fit plus its move (k, p)."""
        n_levels, n_others = self._layout.n_levels, len(self._layout.others)
        diagonal = np.zeros((len(folds), n_levels))
        border = np.zeros((len(folds), n_levels, n_others))
        corner = np.zeros((len(folds), n_others * (n_others + 1) // 2))
        for chunk in self._chunks(folds, moves):
            sums = chunk.curvatures @ pairs(chunk.terms).T
            diagonal[:, chunk.level] += sums[:, 0]
            border[:, chunk.level] += sums[:, 1 : 1 + n_others]
            corner += sums[:, 1 + n_others :]
        return Arrowhead(diagonal, border, unpack_pairs(corner, n_others)) + self._jitter

    def _gradients(self, folds: Ints, moves: Floats, inverse: Arrowhead) -> Floats:
        """(k, L + d): Firth's gradient, given each fold's H⁻¹."""
        gradients = np.zeros(moves.shape)
        for chunk in self._chunks(folds, moves):
            q = inverse.quadratic_forms(chunk.level, chunk.terms)
            leverages = np.multiply(q, chunk.curvatures, out=q)
            residuals = np.multiply(leverages, 0.5 - chunk.risks, out=leverages)
            residuals += (chunk.y - chunk.risks) * chunk.weights
            chunk.add_products(gradients, residuals)
        return gradients

    def _chunks(self, folds: Ints, moves: Floats) -> Iterator[_Chunk]:
        """All rows after each move, a level at a time, in pieces that fit the cache."""
        opposite_moves = -moves @ self._layout.to_levels.T
        counts = self._counts if len(folds) == len(self._counts) else self._counts[folds]
        for level, (start, end) in enumerate(zip([0, *self._level_ends], self._level_ends, strict=False)):
            for block in blocks(end - start, 2 * len(folds) + len(self._terms) ** 2 // 4, fewest=128):
                rows = slice(start + block.start, min(start + block.stop, end))
                weights = counts[:, rows] if self._weights is None else counts[:, rows] * self._weights[rows]
                odds_against = _changes(opposite_moves, level, self._terms[:, rows])
                odds_against -= self._eta[rows]
                np.exp(np.minimum(odds_against, np.log(LARGEST_ODDS), out=odds_against), out=odds_against)
                risks = 1 / (1 + odds_against)
                curvatures = np.multiply(odds_against, risks, out=odds_against)
                curvatures *= risks
                curvatures *= weights
                yield _Chunk(level, self._terms[:, rows], self._y[rows], weights, risks, curvatures)
