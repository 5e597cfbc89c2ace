"""Many fits near one known fit, all at once. Each keeps a fixed H, so an iteration is two matrix products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from service.stats.arrays import Bools, Floats, Ints, blocks, gram, invert, quadratic
from service.stats.likelihood import Sample, ridge_weights, variance
from service.stats.newton import Fit

Counts = NDArray[np.uint8]
"""(m, n): how often each row occurs in each of m resamples."""

TOLERANCE = 2e-7
MOST_ITERATIONS = 50
FURTHEST_MOVE = 5.0
SINGULAR = 1e6


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """A converged fit to a sample. Each method gives m coefficient vectors, and which of them settled.

    One that settled is a finite maximum. Any other needs the ordinary fit, with its separation check.
    """

    sample: Sample
    fit: Fit
    penalty: float = 0.0

    @cached_property
    def q(self) -> Floats:
        return quadratic(self.sample.x, self.fit.inverse)

    @cached_property
    def weights(self) -> Floats:
        return variance(self.fit.point.eta)

    @cached_property
    def leeway(self) -> Floats:
        """The unit in which each row's η may move: 1, or more for a row fitted so well that it has no say."""
        return np.maximum(((2 * self.sample.y - 1) * self.fit.point.eta - 20) / FURTHEST_MOVE, 1.0)

    @cached_property
    def exposure(self) -> Floats:
        """q in those units."""
        return self.q / self.leeway**2

    def resampled(self, counts: Counts) -> tuple[Floats, Bools]:
        full = self.fit.point.information
        if not self.fit.is_well_conditioned:
            return np.tile(self.fit.beta, (len(counts), 1)), np.zeros(len(counts), bool)
        information = np.empty((len(counts), *full.shape))
        for fold, count in enumerate(counts):
            rows = np.flatnonzero(count != 1)
            information[fold] = gram(self.sample.x.T.take(rows, axis=1).T, (count[rows] - 1.0) * self.weights[rows])
        # A fold without one of the levels is singular. It is set aside below, and must not fail the batch here.
        inverse = invert(information + (1 + 1e-9) * full)
        usable = np.abs(np.einsum("mij,ij->m", inverse, full)) < SINGULAR
        return self.settle(inverse, counts, np.zeros(information.shape[:2]), usable)

    def leaving_out(self, rows: Ints) -> tuple[Floats, Bools]:
        counts = np.ones((len(rows), len(self.q)), np.uint8)
        counts[np.arange(len(rows)), rows] = 0
        pull = self.sample.x[rows] @ self.fit.inverse
        rest = np.maximum(1 - self.weights[rows] * self.q[rows], 1 / SINGULAR)
        # Sherman–Morrison, for H less the row.
        inverse = self.fit.inverse + (pull * (self.weights[rows] / rest)[:, None])[:, :, None] * pull[:, None, :]
        residual = self.sample.y[rows] - 0.5 - 0.5 * np.tanh(self.fit.point.eta[rows] / 2)
        return self.settle(inverse, counts, -pull * (residual / rest)[:, None], rest > 1 / SINGULAR)

    def settle(self, inverse: Floats, counts: Counts | None, start: Floats, usable: Bools) -> tuple[Floats, Bools]:
        """Step from β + start (m, p) with each fold's H⁻¹ (m, p, p) until no row's η would move."""
        move, settled, last = start.copy(), np.zeros(len(start), bool), np.full(len(start), np.inf)
        active = np.flatnonzero(usable & self.fit.is_well_conditioned)
        for _ in range(MOST_ITERATIONS):
            if not len(active):
                break
            folds = slice(None) if len(active) == len(start) else active
            gradient = self._gradients(move[folds], None if counts is None else counts[folds])
            step = np.matvec(inverse[folds], gradient)
            move[folds] += step
            size = self._reach(step)
            settled[folds] = size < TOLERANCE
            going = (size >= TOLERANCE) & (size < last[folds])
            last[folds] = size
            active = active[going]
        # Far out, a flat likelihood looks like a maximum.
        for fold in np.flatnonzero(settled & (self._reach(move) > FURTHEST_MOVE)):
            settled[fold] = np.abs(self.sample.x @ move[fold] / self.leeway).max() <= FURTHEST_MOVE
        return self.fit.point.beta + move, settled

    @cached_property
    def _metric(self) -> Floats:
        return self.fit.point.information * float(self.exposure.max())

    def _reach(self, moves: Floats) -> Floats:
        """A bound on how far each move takes any row's η."""
        reach: Floats = np.sqrt(np.abs(np.vecdot(moves @ self._metric, moves)))
        return reach

    def _gradients(self, moves: Floats, counts: Counts | None) -> Floats:
        point, x, y = self.fit.point, self.sample.x, self.sample.y
        gradients = -ridge_weights(self.penalty, len(point.beta)) * (point.beta + moves)
        for rows in blocks(len(y), len(moves) + len(point.beta), fewest=256):
            work = -moves @ x[rows].T
            work -= point.eta[rows]
            with np.errstate(over="ignore"):
                np.exp(work, out=work)
            work += 1
            np.subtract(y[rows], np.reciprocal(work, out=work), out=work)
            if counts is not None:
                work *= counts[:, rows]
            gradients += work @ x[rows]
        return gradients
