"""Firth's penalised likelihood: slopes that stay finite under separation, with their tests and intervals.

The profile intervals and penalised likelihood-ratio tests are those of Heinze and Schemper (2002).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.fit.interface import Estimate, Estimator, FitOptions
from service.stats.fit.likelihood import Z95, Sample, firth_likelihood, likelihood
from service.stats.fit.newton import Fit, cautious_start, maximise, newton_raphson, refine_whitened, whitened

COLD_START_ROWS = 1000
"""In a smaller sample the objective can have two peaks, and a start from the fit to all rows would let a held-out row
pick one."""

HARMLESS_NOISE = 1e-9
"""Rounding in log|H| that is no larger than the tolerance of a profile."""

NEARLY_QUADRATIC = 25
"""Within this Wald χ², five standard errors, the likelihood's quadratic form is a good guide to a constrained fit."""

MOST_PROFILE_STEPS = 60

LARGE_SAMPLE_CELLS = 50_000
PROFILE_TOLERANCE = 1e-9
LARGE_PROFILE_TOLERANCE = 2e-3
"""On χ². A large sample's likelihood is costly, and so nearly quadratic that a longer last step can be taken unseen."""


def fit_firth(sample: Sample, start: Floats | None = None) -> Fit:
    # A bolder start can run off along a separated direction, to where H and so the penalty are mere rounding.
    fit = newton_raphson(partial(firth_likelihood, sample), cautious_start(sample) if start is None else start)
    return fit if fit.converged else refine_whitened(firth_likelihood, sample, fit)


def corrected_intercept(sample: Sample, fit: Fit) -> Floats:
    """FLIC (Puhr et al. 2017): keep the slopes and refit the intercept, so that the mean risk is the event rate."""
    beta = fit.beta
    slopes_fixed = replace(sample, x=sample.x[:, :1], offset=sample.logits(beta))
    beta[0] += maximise(slopes_fixed, np.zeros(1)).beta[0]
    return beta


def penalised_chi2(sample: Sample, fit: Fit, columns: Ints) -> float:
    """The penalised likelihood-ratio statistic for these coefficients being zero."""
    sample, fit, columns, _ = _conditioned(sample, fit, columns)
    start = fit.beta
    multipliers = np.linalg.solve(fit.inverse[np.ix_(columns, columns)], start[columns])
    if multipliers @ start[columns] < NEARLY_QUADRATIC:
        start -= fit.inverse[:, columns] @ multipliers
    start[columns] = 0
    return _profile(sample, fit, start, columns)[1]


def profile_limit(sample: Sample, fit: Fit, column: int, side: int) -> float:
    """The value, below (side −1) or above (+1) the estimate, at which the profile has fallen by ½·1.96².

    Newton's method on the root of the profile's χ², which is nearly a straight line in the distance from the estimate.
    Bisection takes over when a step leaves the distances known to lie `inside` and `outside` the interval.
    """
    sample, fit, held, unit = _conditioned(sample, fit, np.array([column]))
    column = int(held[0])
    point, estimate = fit.point, fit.beta[column]
    distance = Z95 * np.sqrt(fit.inverse[column, column])
    inside, outside = 0.0, np.inf
    for _ in range(MOST_PROFILE_STEPS):
        along = point.inverse()[column]
        start = point.beta + along / along[column] * (estimate + side * distance - point.beta[column])
        profiled, chi2 = _profile(sample, fit, start, held)
        root = np.sqrt(chi2)
        inside, outside = (distance, outside) if root < Z95 else (inside, distance)
        slope = -side * (profiled.point.gradient - profiled.point.information @ profiled.step)[column]
        if profiled.converged and slope > 0:
            point = profiled.point
            distance = min(distance + (Z95 - root) * root / slope, 3 * distance)
            if (root - Z95) ** 2 < _tolerance(sample):
                return float(estimate + side * distance) / unit
        if not inside < distance < outside:
            distance = min((inside + outside) / 2, 2 * distance)
    return np.nan


def _conditioned(sample: Sample, fit: Fit, held: Ints) -> tuple[Sample, Fit, Ints, float]:
    """The same problem, whitened if log|H| is noisy, and the factor by which that scales the last held coefficient.

    The held columns go last, so that their coefficients mix with no others.
    """
    if fit.point.noise < HARMLESS_NOISE:
        return sample, fit, held, 1.0
    places = np.arange(len(fit.step))
    order = np.r_[np.delete(places, held), held]
    white, root = whitened(replace(sample, x=sample.x.T[order].T), fit.point.eta)
    return white, fit_firth(white, root @ fit.beta[order]), places[-len(held) :], float(root[-1, -1])


def _profile(sample: Sample, fit: Fit, start: Floats, held: Ints) -> tuple[Fit, float]:
    """The maximum with some coefficients held, and twice its fall from `fit`, less what its last step would gain."""
    profiled = newton_raphson(partial(firth_likelihood, sample), start, held, _tolerance(sample))
    last_gain = float(profiled.step @ profiled.point.gradient)
    return profiled, max(2 * (fit.point.value - profiled.point.value) - last_gain, 0.0)


def _tolerance(sample: Sample) -> float:
    return PROFILE_TOLERANCE if sample.x.size < LARGE_SAMPLE_CELLS else LARGE_PROFILE_TOLERANCE


def _estimate(sample: Sample, options: FitOptions) -> Estimate:
    fit = fit_firth(sample, options.start if len(sample.y) > COLD_START_ROWS else None).checked()
    return Estimate("firth", corrected_intercept(sample, fit), fit)


def _inverse_information(sample: Sample, found: Estimate) -> Floats:
    """Of the plain likelihood, at the corrected intercept."""
    return likelihood(sample, found.beta).inverse()


def _ratio_tests(sample: Sample, fit: Fit, groups: Sequence[Ints]) -> Floats:
    return np.array([penalised_chi2(sample, fit, group) for group in groups])


FIRTH = Estimator(
    title="Firth's method",
    fit=_estimate,
    intervals="profile",
    inverse_information=_inverse_information,
    ratio_tests=_ratio_tests,
)
