"""Damped Newton's method, which for this likelihood is iteratively reweighted least squares.

The Newton decrement λ² = ∇ᵀH⁻¹∇ is the squared distance to the maximum, in standard errors.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from service.stats.arrays import Floats, Ints, gram, invert
from service.stats.fit.likelihood import Iterate, Sample, likelihood, score, variance

Objective = Callable[[Floats], Iterate]

TOLERANCE = 1e-14
"""On λ². The last step is still taken, which leaves β right to about the precision of float64."""

MOST_ITERATIONS = 200
MOST_HALVINGS = 60
"""Only a fit that cannot converge reaches these. So many halvings leave a step too short to change β in float64."""

SECANTS_KEPT = 6
"""The last steps whose gradients correct an approximate Hessian. Older ones were taken too far from here."""

LONGEST_STEP = 10.0
"""The most that one step may move a row's log-odds near zero. Further, H can underflow to a singular matrix."""

SUM_ROUNDING = 1e-13
"""The relative error of a log-likelihood. A step that seems to lose less than this has lost nothing."""

WORST_CONDITION = 1e11
"""A condition number of H that leaves five of sixteen digits in H⁻¹."""

SEPARATED_LOSS = 1e-8
"""Only complete separation brings the mean loss this near to 0, and the rest of the way is slow."""

FAST_CONVERGENCE = 30
"""An approximate Hessian is good enough while each step divides λ² by this."""

SLOWEST_CONVERGENCE = 3
"""A large fit leaves BFGS for Newton's method if a step fails to divide λ² by this."""

LEAST_CURVATURE = 1e-6
"""BFGS passes over a step whose curvature, beside what H predicts, is so small that it may be rounding."""

SMALLEST_PIVOT = 1e-12
"""Keeps the whitening invertible where H is singular."""

THINNING = 17
"""A large fit starts from every 17th row: a prime, so that rows in matched sets are not all cases."""

SHORT_STEP = 1e-6
"""A large fit leaves BFGS after a step this short, on scaled columns. What remains is then mostly a `LAST_STEP`."""

LAST_STEP = 1e-5
"""A Newton step that moves no row's log-odds further than this misses the maximum by about its square."""

NEGLIGIBLE_SHIFT = 5e-7
"""A row whose log-odds move less changes its part of H by less than this share, and a standard error by half that."""

STEEPEST_START = 30.0
"""A scaled coefficient beyond this is running off under separation."""


class NotConverged(ArithmeticError):
    """The solver stopped short of the maximum."""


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
        return bool(0 < np.trace(self.inverse) * len(self.point.eta) < WORST_CONDITION)

    def checked(self) -> "Fit":
        if not self.converged:
            raise NotConverged
        return self


def maximise(sample: Sample, start: Floats | None = None, penalty: float = 0.0, tolerance: float = TOLERANCE) -> Fit:
    """The maximum of the likelihood or, on separated data, a point within rounding of its supremum."""
    first: Floats | Iterate | None = start
    if first is None and (rough := _thinned_fit(sample, penalty)):
        first = likelihood(sample, _quasi_newton(sample, rough, penalty), penalty)
        if fit := _last_step(sample, first):
            return fit
    if first is None:
        first = constant_model(sample)
    enough = np.inf
    if not penalty and sample.offset is None:
        enough = -SEPARATED_LOSS * len(sample.y) * sample.least_weight
    fit = newton_raphson(partial(likelihood, sample, penalty=penalty), first, None, tolerance, enough)
    if fit.converged or penalty or fit.point.value > enough:
        return fit
    return refine_whitened(likelihood, sample, fit, enough)


def newton_raphson(
    objective: Objective,
    start: Floats | Iterate,
    held: Ints | None = None,
    tolerance: float = TOLERANCE,
    enough: float = np.inf,
) -> Fit:
    """Step by H⁻¹∇ until λ² is within tolerance, or the value is `enough`. Coefficients in `held` do not move."""
    point = start if isinstance(start, Iterate) else objective(start)
    trace = [point.value]
    secants = deque[tuple[Floats, Floats]](maxlen=SECANTS_KEPT)
    last_decrement = np.inf
    while True:
        inverse = point.inverse() if held is None else constrained_inverse(point.inverse(), held)
        step = inverse @ point.gradient
        decrement = abs(float(step @ point.gradient))
        converged = decrement < tolerance and bool(np.isfinite(point.value))
        if converged or point.value > enough or decrement < point.noise**2 or len(trace) > MOST_ITERATIONS:
            return Fit(point, inverse, step * converged, trace, converged)
        if secants and last_decrement / FAST_CONVERGENCE < decrement < 1:
            # An approximate Hessian can creep or bounce. The last few steps tell the true curvature.
            step = reduce(_bfgs, secants, inverse) @ point.gradient
        higher = _line_search(objective, point, step)
        if higher is None:
            return Fit(point, inverse, 0 * step, trace, False)
        if not point.exact and decrement < 1:
            secants.append((higher.beta - point.beta, point.gradient - higher.gradient))
        point, last_decrement = higher, decrement
        trace.append(point.value)


def refine_whitened(
    objective: Callable[[Sample, Floats], Iterate], sample: Sample, stalled: Fit, enough: float = np.inf
) -> Fit:
    """Go on in coordinates where H = I. A wild value leaves its column all but constant, and H mostly rounding."""
    white, root = whitened(sample, stalled.point.eta)
    fit = newton_raphson(partial(objective, white), root @ stalled.beta, enough=enough)
    axes = invert(root)
    point = objective(sample, axes @ fit.point.beta)
    return Fit(point, axes @ fit.inverse @ axes.T, axes @ fit.step, [*stalled.trace, point.value], fit.converged)


def whitened(sample: Sample, eta: Floats) -> tuple[Sample, Floats]:
    """The sample in coordinates Rβ where H = I at these log-odds, and R: upper triangular, with a positive diagonal."""
    scaled = sample.x * np.sqrt(sample.weighted(variance(eta)))[:, None]
    root = np.asarray(np.linalg.qr(np.vstack([scaled, SMALLEST_PIVOT * np.eye(scaled.shape[1])]), mode="r"))
    root *= np.sign(root.diagonal())[:, None]
    return replace(sample, x=(invert(root).T @ sample.x.T).T), root


def constrained_inverse(inverse: Floats, held: Ints) -> Floats:
    """From H⁻¹ (p, p), the inverse of H's block outside `held`, with zeros in the rows and columns of `held`."""
    free: Floats = inverse - inverse[:, held] @ np.linalg.solve(inverse[np.ix_(held, held)], inverse[held])
    free[held] = free[:, held] = 0
    return free


def constant_model(sample: Sample) -> Floats:
    """No slopes, and an intercept near the log-odds of the event rate. A half in each class keeps it finite."""
    events = float(sample.weighted(sample.y).sum())
    beta = np.zeros(sample.x.shape[1])
    beta[0] = np.log((events + 0.5) / (sample.total_weight - events + 0.5))
    if sample.offset is not None:
        beta[0] -= sample.mean(sample.offset)
    return beta


def cautious_start(sample: Sample, penalty: float = 0.0) -> Floats:
    """The constant model or, where the rarer class is plentiful, a fit to every 17th row."""
    return rough.beta if (rough := _thinned_fit(sample, penalty)) else constant_model(sample)


def _quasi_newton(sample: Sample, rough: Fit, penalty: float) -> Floats:
    """Carry the fit to the thinned rows on to all rows, by BFGS, since a gradient costs a fraction of a Hessian."""
    beta, inverse = rough.beta, rough.inverse / THINNING
    gradient = score(sample, beta, penalty)
    while True:
        step = inverse @ gradient
        decrement = gradient @ step
        if not np.linalg.norm(step) > SHORT_STEP:
            return beta + step
        after = score(sample, beta + step, penalty)
        is_converging = after @ inverse @ after < decrement / SLOWEST_CONVERGENCE
        # Under separation the gradient falls as promised while β runs off to where H vanishes.
        if not is_converging or np.abs(beta + step).max() > STEEPEST_START:
            return beta
        inverse = _bfgs(inverse, (step, gradient - after))
        beta, gradient = beta + step, after


def _last_step(sample: Sample, point: Iterate) -> Fit | None:
    """The maximum, if one Newton step from here is short enough to take without another pass over the rows.

    The standard errors need H at the maximum, so H is brought up to date for the few rows that the step moves most.
    """
    inverse = point.inverse()
    step = inverse @ point.gradient
    shift = sample.x @ step
    longest = np.abs(shift).max()
    if not longest < LAST_STEP:
        return None
    value = point.value + 0.5 * float(step @ point.gradient)
    top = Iterate(point.beta + step, value, np.zeros_like(step), point.information, point.eta + shift)
    if longest > NEGLIGIBLE_SHIFT:
        moved = np.flatnonzero(np.abs(shift) > NEGLIGIBLE_SHIFT)
        change = sample.weighted(variance(top.eta[moved]) - variance(point.eta[moved]), moved)
        top = replace(top, information=point.information + gram(sample.x[moved], change))
        inverse = top.inverse()
    return Fit(top, inverse, np.zeros_like(step), [value], True)


def _thinned_fit(sample: Sample, penalty: float) -> Fit | None:
    """Within about a standard error per coefficient. None unless the thinned rows hold enough of each class."""
    n_rows, n_columns = sample.x.shape
    events = sample.y.sum()
    if min(events, n_rows - events) < THINNING * max(3 * n_columns, 30):
        return None
    thinned = sample.take(np.arange(0, n_rows, THINNING))
    penalty = 2 + penalty / THINNING  # The slight extra keeps a level that is rare in these rows finite.
    objective = partial(likelihood, thinned, penalty=penalty)
    return newton_raphson(objective, cautious_start(thinned, penalty), tolerance=n_columns)


def _line_search(objective: Objective, point: Iterate, step: Floats) -> Iterate | None:
    """Shorten the step until the objective does not fall and no row's log-odds move too far."""
    rounding = point.noise + SUM_ROUNDING * (1 + abs(point.value) + np.abs(point.eta).max())
    for _ in range(MOST_HALVINGS):
        trial = objective(point.beta + step)
        # Halving alone can overshoot to a singular H. A row far out in a tail may move further.
        excess = (np.abs(trial.eta - point.eta) / (LONGEST_STEP + np.abs(point.eta))).max()
        if excess <= 1 and trial.value >= point.value - rounding:
            return trial
        step = step / (2 * max(excess, 1))
    return None


def _bfgs(inverse: Floats, secant: tuple[Floats, Floats]) -> Floats:
    """H⁻¹ corrected to agree with one move and the fall in the gradient over it (the BFGS update)."""
    move, fall = secant
    curvature = move @ fall
    predicted = inverse @ fall
    if not curvature > LEAST_CURVATURE * abs(fall @ predicted):
        return inverse
    half = np.outer(move, (0.5 + 0.5 * (fall @ predicted) / curvature) * move - predicted) / curvature
    corrected: Floats = inverse + half + half.T
    return corrected
