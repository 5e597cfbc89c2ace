"""Firth's penalised likelihood: slopes that stay finite under separation, with their tests and intervals."""

from dataclasses import replace
from functools import partial

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.fit.likelihood import Z95, Sample, firth_likelihood
from service.stats.fit.newton import Fit, cautious_start, maximise, newton_raphson, refine_whitened, whitened

HARMLESS_NOISE = 1e-9


def fit_firth(sample: Sample, start: Floats | None = None) -> Fit:
    # A bolder start can run off along a separated direction, to where H and so the penalty are mere rounding.
    fit = newton_raphson(partial(firth_likelihood, sample), cautious_start(sample) if start is None else start)
    return fit if fit.converged else refine_whitened(firth_likelihood, sample, fit)


def corrected_intercept(sample: Sample, fit: Fit) -> Floats:
    """FLIC (Puhr et al. 2017): keep the slopes and refit the intercept, so that the mean risk is the event rate."""
    beta = fit.beta
    beta[0] += maximise(Sample(x=sample.x[:, :1], y=sample.y, offset=sample.logits(beta)), np.zeros(1)).beta[0]
    return beta


def penalised_chi2(sample: Sample, fit: Fit, columns: Ints) -> float:
    """The penalised likelihood-ratio statistic for these coefficients being zero."""
    sample, fit, columns, _ = _conditioned(sample, fit, columns)
    start, inverse = fit.beta, fit.inverse
    pull = np.linalg.solve(inverse[np.ix_(columns, columns)], start[columns])
    if pull @ start[columns] < 25:  # Near enough for the likelihood's quadratic form to guide the others.
        start -= inverse[:, columns] @ pull
    start[columns] = 0
    return _profile(sample, fit, start, columns)[1]


def profile_limit(sample: Sample, fit: Fit, column: int, side: int) -> float:
    """The value, below (side −1) or above (+1) the estimate, at which the profile has fallen by ½·1.96².

    Newton's method on the signed root of the profile, which is nearly a straight line.
    """
    sample, fit, held, unit = _conditioned(sample, fit, np.array([column]))
    column = int(held[0])
    point, estimate, distance = fit.point, fit.beta[column], Z95 * np.sqrt(fit.inverse[column, column])
    inside, outside = 0.0, np.inf
    for _ in range(60):
        along = point.inverse()[column]
        start = point.beta + along / along[column] * (estimate + side * distance - point.beta[column])
        profiled, chi2 = _profile(sample, fit, start, held)
        root = np.sqrt(chi2)
        inside, outside = (distance, outside) if root < Z95 else (inside, distance)
        slope = -side * (profiled.point.gradient - profiled.point.information @ profiled.step)[column]
        if profiled.converged and slope > 0:
            point, distance = profiled.point, min(distance + (Z95 - root) * root / slope, 3 * distance)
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
    """A large sample's likelihood is costly, and so nearly quadratic that a longer last step can be taken unseen."""
    return 1e-9 if sample.x.size < 50_000 else 2e-3
