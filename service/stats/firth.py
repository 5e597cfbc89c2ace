"""Firth's penalised likelihood: slopes that stay finite under separation, with their tests and intervals."""

from functools import partial

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.likelihood import Z95, Sample, firth_likelihood
from service.stats.newton import Fit, climb, maximise, rough_start


def fit_firth(sample: Sample, start: Floats | None = None) -> Fit:
    return climb(partial(firth_likelihood, sample), rough_start(sample) if start is None else start)


def corrected_intercept(sample: Sample, fit: Fit) -> Floats:
    """FLIC (Puhr et al. 2017): keep the slopes and refit the intercept, so that the mean risk is the event rate."""
    beta = fit.beta
    beta[0] += maximise(Sample(sample.x[:, :1], sample.y, sample.logits(beta)), np.zeros(1)).beta[0]
    return beta


def penalised_chi2(sample: Sample, fit: Fit, columns: Ints) -> float:
    """The penalised likelihood-ratio statistic for these coefficients being zero."""
    start = fit.beta
    start[columns] = 0
    reduced = climb(partial(firth_likelihood, sample), start, held=columns, tolerance=1e-10)
    return max(2 * (fit.point.value - reduced.point.value), 0.0)


def profile_limit(sample: Sample, fit: Fit, column: int, side: int) -> float:
    """The value, below (side −1) or above (+1) the estimate, at which the profile has fallen by ½·1.96².

    Newton's method on the signed root of the profile, which is nearly a straight line.
    """
    held, estimate = np.array([column]), fit.beta[column]
    point, distance = fit.point, Z95 * np.sqrt(fit.inverse[column, column])
    inside, outside = 0.0, np.inf
    for _ in range(60):
        along = point.inverse()[column]
        start = point.beta + along / along[column] * (estimate + side * distance - point.beta[column])
        profiled = climb(partial(firth_likelihood, sample), start, held, tolerance=1e-9)
        root = np.sqrt(max(2 * (fit.point.value - profiled.point.value), 0))
        inside, outside = (distance, outside) if root < Z95 else (inside, distance)
        slope = -side * (profiled.point.gradient - profiled.point.information @ profiled.step)[column]
        if profiled.converged and slope > 0:
            point, distance = profiled.point, min(distance + (Z95 - root) * root / slope, 3 * distance)
            if abs(root - Z95) < 1e-4:
                return float(estimate + side * distance)
        if not inside < distance < outside:
            distance = min((inside + outside) / 2, 2 * distance)
    return np.nan
