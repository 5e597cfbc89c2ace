"""Many fits near one known fit, all at once. Each keeps a fixed H, so an iteration is two matrix products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from service.stats.arrays import Bools, Floats, Ints, blocks, gram, invert, quadratic
from service.stats.fit.likelihood import Sample, expit, ridge_weights, variance
from service.stats.fit.newton import Fit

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
        information, gradients = np.empty((len(counts), *full.shape)), np.empty((len(counts), len(full)))
        residuals = self.sample.y - expit(self.fit.point.eta)
        for fold, count in enumerate(counts):
            rows = np.flatnonzero(count != 1)
            x, change = self.sample.x.T.take(rows, axis=1).T, count[rows] - 1.0
            information[fold], gradients[fold] = gram(x, change * self.weights[rows]), change * residuals[rows] @ x
        # A fold without one of the levels is singular. It is set aside below, and must not fail the batch here.
        inverse = invert(information + (1 + 1e-9) * full)
        usable = np.abs(np.einsum("mij,ij->m", inverse, full)) < SINGULAR
        return self.settle(inverse, counts, np.matvec(inverse, gradients), usable)

    def leaving_out(self, rows: Ints) -> tuple[Floats, Bools]:
        """Each vector is converged only as far as its own row's risk needs."""
        x, y, eta = self.sample.x[rows], self.sample.y[rows], self.fit.point.eta[rows]
        pull, rest = x @ self.fit.inverse, np.maximum(1 - self.weights[rows] * self.q[rows], 1 / SINGULAR)
        gain = self.weights[rows] / rest

        def steps(folds: Ints, moves: Floats) -> Floats:
            own = y[folds] - expit(eta[folds] + np.vecdot(x[folds], moves))
            gradients = self._gradients(moves, None) - own[:, None] * x[folds]
            # Sherman–Morrison, for H less the row.
            along: Floats = gain[folds] * np.vecdot(pull[folds], gradients)
            return gradients @ self.fit.inverse + along[:, None] * pull[folds]

        start, focus = pull * ((expit(eta) - y) / rest)[:, None], np.sqrt(np.abs(self.q[rows] / self.exposure.max()))
        return self._iterate(steps, start, rest > 1 / SINGULAR, focus / 10)

    def settle(self, inverse: Floats, counts: Counts | None, start: Floats, usable: Bools) -> tuple[Floats, Bools]:
        """Step from β + start (m, p) with each fold's H⁻¹ (m, p, p), taken at β."""

        def steps(folds: Ints, moves: Floats) -> Floats:
            some = slice(None) if len(folds) == len(start) else folds
            found: Floats = np.matvec(inverse[some], self._gradients(moves, None if counts is None else counts[some]))
            return found

        return self._iterate(steps, start, usable, np.ones(len(start)))

    def _iterate(
        self, steps: Callable[[Ints, Floats], Floats], start: Floats, usable: Bools, focus: Floats | None = None
    ) -> tuple[Floats, Bools]:
        """Step until no row's η would move.

        With `focus`, the steps use each fold's exact H at β. While no η has moved by D < ½, the true H is within e^D of
        that, so under 2D of a step is left to go. `focus` is how much of that matters.
        """
        move, settled, last = start.copy(), np.zeros(len(start), bool), np.full(len(start), np.inf)
        active = np.flatnonzero(usable & self.fit.is_well_conditioned)
        for _ in range(MOST_ITERATIONS):
            if not len(active):
                break
            step = steps(active, move[active])
            move[active] += step
            size = left = self._reach(step)
            if focus is not None:
                gone = self._reach(move[active]) + size
                left = size * np.where(gone < 0.5, np.minimum(2 * gone * focus[active], 1), 1)
            settled[active] = left < TOLERANCE
            going = (left >= TOLERANCE) & (size < last[active])
            last[active] = size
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
            work = self._odds_against(moves, rows)
            work += 1
            np.subtract(y[rows], np.reciprocal(work, out=work), out=work)
            if counts is not None:
                work *= counts[:, rows]
            gradients += work @ x[rows]
        return gradients

    def _odds_against(self, moves: Floats, rows: slice) -> Floats:
        """e^−η of these rows after each move."""
        odds = -moves @ self.sample.x[rows].T
        odds -= self.fit.point.eta[rows]
        with np.errstate(over="ignore"):
            np.exp(odds, out=odds)
        return odds
