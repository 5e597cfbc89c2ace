"""Damped Newton's method, which for this likelihood is iteratively reweighted least squares."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from service.stats.arrays import Floats, Ints, invert
from service.stats.fit.likelihood import Iterate, Sample, likelihood, score, variance

Objective = Callable[[Floats], Iterate]

TOLERANCE = 1e-14
MOST_ITERATIONS = 200
LONGEST_STEP = 10.0
STEEPEST_START = 30.0
THINNING = 17  # A prime, so that rows in matched sets are not all cases.


@dataclass(frozen=True, eq=False)
class Fit:
    """The last point evaluated, H⁻¹ and the remaining step there, and the objective at each iteration."""

    point: Iterate
    inverse: Floats
    step: Floats
    trace: list[float]
    converged: bool

    @property
    def beta(self) -> Floats:
        return self.point.beta + self.step

    @property
    def is_well_conditioned(self) -> bool:
        """Whether H⁻¹ kept enough digits to step with. On scaled columns H's diagonal is of the order of n."""
        return bool(0 < np.trace(self.inverse) * len(self.point.eta) < 1e11)


def newton_raphson(
    objective: Objective, start: Floats, held: Ints | None = None, tolerance: float = TOLERANCE, enough: float = np.inf
) -> Fit:
    """Step until the Newton decrement gᵀH⁻¹g is within tolerance, or the value is `enough`.

    Coefficients in `held` stay at their start.
    """
    point = objective(start)
    trace, secants, last = [point.value], deque[tuple[Floats, Floats]](maxlen=6), np.inf
    while True:
        inverse = point.inverse() if held is None else constrained_inverse(point.inverse(), held)
        step = inverse @ point.gradient
        decrement = abs(float(step @ point.gradient))
        converged = decrement < tolerance and bool(np.isfinite(point.value))
        if converged or point.value > enough or decrement < point.noise**2 or len(trace) > MOST_ITERATIONS:
            return Fit(point, inverse, step * converged, trace, converged)
        if secants and last / 30 < decrement < 1:
            # An approximate Hessian can creep or bounce. The last few steps tell the true curvature.
            step = reduce(_bfgs, secants, inverse) @ point.gradient
        higher = _advance(objective, point, step)
        if higher is None:
            return Fit(point, inverse, 0 * step, trace, False)
        if not point.exact and decrement < 1:
            secants.append((higher.beta - point.beta, point.gradient - higher.gradient))
        point, last = higher, decrement
        trace.append(point.value)


def refine_whitened(
    objective: Callable[[Sample, Floats], Iterate], sample: Sample, stalled: Fit, enough: float = np.inf
) -> Fit:
    """Go on in coordinates where H = I. A wild value leaves its column all but constant, and H mostly rounding."""
    white, root = whitened(sample, stalled.point.eta)
    fit, axes = newton_raphson(partial(objective, white), root @ stalled.beta, enough=enough), invert(root)
    point = objective(sample, axes @ fit.point.beta)
    return Fit(point, axes @ fit.inverse @ axes.T, axes @ fit.step, [*stalled.trace, point.value], fit.converged)


def whitened(sample: Sample, eta: Floats) -> tuple[Sample, Floats]:
    """The sample in coordinates Rβ where H = I at these log-odds, and R: upper triangular, with a positive diagonal."""
    weighted = sample.x * np.sqrt(variance(eta))[:, None]
    root = np.asarray(np.linalg.qr(np.vstack([weighted, 1e-12 * np.eye(weighted.shape[1])]), mode="r"))
    root *= np.sign(root.diagonal())[:, None]
    return replace(sample, x=(invert(root).T @ sample.x.T).T), root


def _bfgs(inverse: Floats, secant: tuple[Floats, Floats]) -> Floats:
    """H⁻¹ corrected to agree with one move and the fall in the gradient over it."""
    move, fall = secant
    curvature, pull = move @ fall, inverse @ fall
    if not curvature > 1e-6 * abs(fall @ pull):
        return inverse
    half = np.outer(move, (0.5 + 0.5 * (fall @ pull) / curvature) * move - pull) / curvature
    corrected: Floats = inverse + half + half.T
    return corrected


def constrained_inverse(inverse: Floats, held: Ints) -> Floats:
    """H⁻¹ for the coefficients outside `held`, and zero for those in it."""
    free: Floats = inverse - inverse[:, held] @ np.linalg.solve(inverse[np.ix_(held, held)], inverse[held])
    free[held] = free[:, held] = 0
    return free


def _advance(objective: Objective, point: Iterate, step: Floats) -> Iterate | None:
    rounding = point.noise + 1e-13 * (1 + abs(point.value) + np.abs(point.eta).max())
    for _ in range(60):
        trial = objective(point.beta + step)
        # Halving alone can overshoot to a singular H. A row far out in a tail may move further.
        excess = (np.abs(trial.eta - point.eta) / (LONGEST_STEP + np.abs(point.eta))).max()
        if excess <= 1 and trial.value >= point.value - rounding:
            return trial
        step = step / (2 * max(excess, 1))
    return None


def maximise(sample: Sample, start: Floats | None = None, penalty: float = 0.0, tolerance: float = TOLERANCE) -> Fit:
    """The maximum of the likelihood or, on separated data, a point within rounding of its supremum."""
    start = rough_start(sample, penalty) if start is None else start
    # Only complete separation brings ℓ this near to 0, and the rest of the way is slow.
    enough = np.inf if penalty or sample.offset is not None else -1e-8 * len(sample.y)
    fit = newton_raphson(partial(likelihood, sample, penalty=penalty), start, None, tolerance, enough)
    return (
        fit
        if fit.converged or penalty or fit.point.value > enough
        else refine_whitened(likelihood, sample, fit, enough)
    )


def constant_model(sample: Sample) -> Floats:
    beta = np.zeros(sample.x.shape[1])
    events = sample.y.sum()
    beta[0] = np.log((events + 0.5) / (len(sample.y) - events + 0.5))
    return beta - (0 if sample.offset is None else np.eye(len(beta))[0] * sample.offset.mean())


def cautious_start(sample: Sample, penalty: float = 0.0) -> Floats:
    """The constant model or, where the rarer class is plentiful, a fit to every 17th row."""
    return rough.beta if (rough := _thinned_fit(sample, penalty)) else constant_model(sample)


def _thinned_fit(sample: Sample, penalty: float) -> Fit | None:
    (n_rows, n_columns), events = sample.x.shape, sample.y.sum()
    if min(events, n_rows - events) < THINNING * max(3 * n_columns, 30):
        return None
    # The slight penalty keeps a level that is rare in the thinned rows finite.
    thinned, penalty = sample.take(np.arange(0, n_rows, THINNING)), 2 + penalty / THINNING
    return newton_raphson(
        partial(likelihood, thinned, penalty=penalty), cautious_start(thinned, penalty), tolerance=n_columns
    )


def rough_start(sample: Sample, penalty: float = 0.0) -> Floats:
    """The cautious start, carried on to all rows.

    That goes by BFGS from the thinned rows' H, since a gradient costs a fraction of a Hessian. It often leaves
    Newton's method nothing to do but confirm the maximum.
    """
    if not (rough := _thinned_fit(sample, penalty)):
        return constant_model(sample)
    beta, inverse = rough.beta, rough.inverse / THINNING
    gradient = score(sample, beta, penalty)
    while (decrement := gradient @ (step := inverse @ gradient)) > 3 * TOLERANCE:
        after = score(sample, beta + step, penalty)
        # Under separation the gradient falls as promised while β runs off to where H vanishes.
        if not after @ inverse @ after < decrement / 3 or np.abs(beta + step).max() > STEEPEST_START:
            return beta
        beta, inverse, gradient = beta + step, _bfgs(inverse, (step, gradient - after)), after
    return beta + step
