"""Many of Firth's estimates near a known one, all at once. Each needs its own leverages, and so its own H."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, blocks, gram, invert
from service.stats.fit.estimators import COLD_START_ROWS, Choice, Estimate
from service.stats.fit.likelihood import Sample, expit, likelihood
from service.stats.fit.newton import Fit
from service.stats.fit.separation import separated_rows
from service.stats.shortcuts.chord import Counts, Neighbourhood
from service.stats.shortcuts.cubic import ThirdDerivative, pair_copies, pairs

WIDEST = 150
"""Beyond this many columns, one fit at a time is as quick."""

ONE_PEAK = 15.0
"""A row whose q is larger can give the objective a second peak, by gaining weight."""

THINNEST = 1e3


def neighbourhood(sample: Sample, found: Estimate, choice: Choice) -> Neighbourhood | None:
    """None where refits near this estimate would be no quicker, or might end elsewhere than ordinary ones."""
    if found.estimator != "firth":
        return Neighbourhood(sample, found.fit, found.penalty)
    if sample.x.shape[1] > WIDEST:
        return None
    near = FirthNeighbourhood.of(sample, found, for_separation=choice == "auto")
    is_safe = near.fit.is_well_conditioned and (len(sample.y) > 2 * COLD_START_ROWS or near.q.max() < ONE_PEAK)
    return near if is_safe else None


@dataclass(frozen=True, eq=False)
class FirthNeighbourhood(Neighbourhood):
    """`fit` is the plain likelihood at Firth's maximum, and `shift` is the correction of the intercept there.

    Where Firth's estimate was taken for separation, only a fold that keeps one of the `witnesses` can settle.
    """

    shift: float = 0.0
    witnesses: Ints | None = None

    @classmethod
    def of(cls, sample: Sample, found: Estimate, for_separation: bool) -> Self:
        point = likelihood(sample, found.fit.beta)
        plain = Fit(point, point.inverse(), 0 * point.beta, [], converged=True)
        direction = found.separation if for_separation else None
        witnesses = None if direction is None else np.flatnonzero(separated_rows(sample, direction))
        return cls(sample, plain, shift=found.beta[0] - point.beta[0], witnesses=witnesses)

    @cached_property
    def third(self) -> ThirdDerivative:
        return ThirdDerivative(self.sample.x, self.fit.point)

    @cached_property
    def stiffness(self) -> Floats:
        """The negative Hessian of the penalty ½·log|H|. Leaving rows out changes it little."""
        return (self.third.squared() - gram(self.sample.x, self.weights * (1 - 6 * self.weights) * self.q)) / 2

    def resampled(self, counts: Counts) -> tuple[Floats, Bools]:
        return self._refit(counts, np.zeros((len(counts), self.sample.x.shape[1])))

    def leaving_out(self, rows: Ints) -> tuple[Floats, Bools]:
        counts = np.ones((len(rows), len(self.q)), np.uint8)
        counts[np.arange(len(rows)), rows] = 0
        risk, leverage = expit(self.fit.point.eta[rows]), self.weights[rows] * self.q[rows]
        push = (risk - self.sample.y[rows] + leverage * (risk - 0.5)) * (1 + leverage) * (leverage < 0.25)
        start = push[:, None] * self.sample.x[rows] @ invert(self.fit.point.information + self.stiffness)
        return self._refit(counts, start)

    def _refit(self, counts: Counts, start: Floats) -> tuple[Floats, Bools]:
        usable = np.ones(len(counts), bool) if self.witnesses is None else counts[:, self.witnesses].max(axis=1) > 0
        betas, settled = self._iterate(lambda folds, moves: self._steps(moves, counts[folds]), start, usable)
        folds = np.flatnonzero(settled)
        moves = betas[folds] - self.fit.point.beta
        moves[:, 0] += self.shift
        settled[folds] = self._correct_intercepts(moves, counts[folds])
        betas[folds] = self.fit.point.beta + moves
        return betas, settled

    def _steps(self, moves: Floats, counts: Counts) -> Floats:
        """Newton's, with each fold's exact gradient and H. NaN for a fold that has all but lost a column."""
        x, y, (first, second) = self.sample.x, self.sample.y, np.triu_indices(moves.shape[1])
        packed = np.zeros((len(moves), len(first)))
        for rows, _, weights in self._moments(moves, counts):
            packed += weights @ pairs(x[rows].T).T
        information = np.empty((len(moves), *self.stiffness.shape))
        information[:, first, second] = information[:, second, first] = packed
        inverse = invert(information + 1e-15 * len(y) * np.eye(moves.shape[1]))
        packed, gradients = inverse[:, first, second] * pair_copies(moves.shape[1]), np.zeros_like(moves)
        for rows, risks, weights in self._moments(moves, counts):
            weights *= packed @ pairs(x[rows].T)
            weights *= 0.5 - risks
            weights += (y[rows] - risks) * counts[:, rows]
            gradients += weights @ x[rows]
        usable = np.abs(np.einsum("mij,ij->m", inverse, self.fit.point.information)) < THINNEST
        steps = np.full_like(moves, np.nan)
        steps[usable] = np.linalg.solve(information[usable] + self.stiffness, gradients[usable, :, None])[:, :, 0]
        return steps

    def _correct_intercepts(self, moves: Floats, counts: Counts) -> Bools:
        """Refit each intercept in place, and mark those that converged."""
        for _ in range(8):
            excess, slope = np.zeros(len(moves)), np.full(len(moves), 1e-300)
            for rows, risks, weights in self._moments(moves, counts):
                excess += np.vecdot(self.sample.y[rows] - risks, counts[:, rows])
                slope += weights.sum(axis=1)
            moves[:, 0] += np.clip(excess, -slope, slope) / slope
            converged: Bools = np.abs(excess) < 3e-4 * slope  # The error that Newton leaves is half its step squared.
            if converged.all():
                break
        return converged

    def _moments(self, moves: Floats, counts: Counts) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each block of rows, each fold's μ and its count times μ(1 − μ)."""
        for rows in blocks(len(self.q), 2 * len(moves) + moves.shape[1] ** 2 // 4, fewest=128):
            odds = self._odds_against(moves, rows).clip(max=1e150)
            risks = 1 / (1 + odds)
            odds *= risks
            odds *= risks
            odds *= counts[:, rows]
            yield rows, risks, odds
