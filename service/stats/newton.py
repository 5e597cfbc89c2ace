"""Damped Newton's method, which for this likelihood is iteratively reweighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.likelihood import Point, Sample, likelihood

Objective = Callable[[Floats], Point]

TOLERANCE = 1e-14
MOST_ITERATIONS = 500
LONGEST_STEP = 10.0
THINNING = 16


@dataclass(frozen=True, eq=False)
class Fit:
    """The last point evaluated, H⁻¹ and the remaining step there, and the objective at each iteration."""

    point: Point
    inverse: Floats
    step: Floats
    trace: list[float]
    converged: bool

    @property
    def beta(self) -> Floats:
        return self.point.beta + self.step


def climb(objective: Objective, start: Floats, held: Ints | None = None, tolerance: float = TOLERANCE) -> Fit:
    """Step until the Newton decrement gᵀH⁻¹g is within tolerance. Coefficients in `held` stay at their start."""
    point = objective(start)
    trace = [point.value]
    while True:
        inverse = point.inverse() if held is None else holding(point.inverse(), held)
        step = inverse @ point.gradient
        converged = bool(abs(step @ point.gradient) < tolerance)
        higher = None if converged or len(trace) > MOST_ITERATIONS else _advance(objective, point, step)
        if higher is None:
            return Fit(point, inverse, step if converged else 0 * step, trace, converged)
        point = higher
        trace.append(point.value)


def holding(inverse: Floats, held: Ints) -> Floats:
    """H⁻¹ for the coefficients outside `held`, and zero for those in it."""
    free: Floats = inverse - inverse[:, held] @ np.linalg.solve(inverse[np.ix_(held, held)], inverse[held])
    free[held] = free[:, held] = 0
    return free


def _advance(objective: Objective, point: Point, step: Floats) -> Point | None:
    for _ in range(60):
        trial = objective(point.beta + step)
        # Halving alone can overshoot to a singular H. A row far out in a tail may move further.
        excess = (np.abs(trial.eta - point.eta) / (LONGEST_STEP + np.abs(point.eta))).max()
        if excess <= 1 and trial.value >= point.value - 1e-13 * (1 + abs(point.value) + np.abs(point.eta).max()):
            return trial
        step = step / (2 * max(excess, 1))
    return None


def maximise(sample: Sample, start: Floats | None = None, penalty: float = 0.0) -> Fit:
    """The maximum of the likelihood or, on separated data, a point within rounding of its supremum."""
    return climb(partial(likelihood, sample, penalty=penalty), rough_start(sample) if start is None else start)


def constant_model(sample: Sample) -> Floats:
    beta = np.zeros(sample.x.shape[1])
    events = sample.y.sum()
    beta[0] = np.log((events + 0.5) / (len(sample.y) - events + 0.5))
    return beta - (0 if sample.offset is None else np.eye(len(beta))[0] * sample.offset.mean())


def rough_start(sample: Sample) -> Floats:
    """The constant model or, where the rarer class is plentiful, a fit to every 16th row."""
    n_rows, n_columns = sample.x.shape
    events = sample.y.sum()
    if min(events, n_rows - events) < THINNING * max(5 * n_columns, 100):
        return constant_model(sample)
    thinned = sample.take(np.arange(0, n_rows, THINNING))
    # The slight penalty keeps a level that is rare in the thinned rows finite.
    return climb(partial(likelihood, thinned, penalty=2.0), rough_start(thinned), tolerance=1.0).beta
