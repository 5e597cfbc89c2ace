"""Random-effects meta-analysis of one measure over several centres.

Centre i reports yᵢ ~ N(θ, vᵢ + τ²), where vᵢ is its own variance and τ² the variance between centres.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from service.stats.arrays import Floats
from service.stats.metrics.scored import NO_INTERVAL, Interval

SEARCH_POINTS = np.linspace(0, 1, 201) ** 3
"""The restricted likelihood can have two peaks, so τ² is first sought on this grid, as a share of its upper bound."""
TAU_TOLERANCE = 1e-10
"""As a share of that bound."""


@dataclass(frozen=True)
class MetaAnalysis:
    """`prediction_interval` is for the true value in a new centre. It needs three centres."""

    estimate: float
    interval: Interval
    prediction_interval: Interval
    tau_squared: float


def pool(estimates: Floats, variances: Floats) -> MetaAnalysis:
    """Both arrays are (k,), with k ≥ 2 and positive variances. As `metafor::rma(method = "REML", test = "knha")`.

    With wᵢ = 1 / (vᵢ + τ²), θ = Σ wy / Σ w and se² = Σ w (y − θ)² / ((k − 1) Σ w). The interval is θ ± t(k − 1) se
    (Hartung and Knapp 2001), and the prediction interval θ ± t(k − 2) √(τ² + se²) (Higgins et al. 2009).
    """
    k, tau_squared = len(estimates), _reml(estimates, variances)
    weights = 1 / (variances + tau_squared)
    mean = float(np.average(estimates, weights=weights))
    variance = float(np.average((estimates - mean) ** 2, weights=weights)) / (k - 1)

    def around_mean(degrees_of_freedom: int, spread: float) -> Interval:
        half_width = float(scipy.special.stdtrit(degrees_of_freedom, 0.975)) * spread**0.5
        return mean - half_width, mean + half_width

    predicted = around_mean(k - 2, tau_squared + variance) if k > 2 else NO_INTERVAL
    return MetaAnalysis(mean, around_mean(k - 1, variance), predicted, tau_squared)


def _reml(estimates: Floats, variances: Floats) -> float:
    """The τ² ≥ 0 that minimises Σ log(vᵢ + τ²) + log Σ w + Σ w (y − θ)² (Viechtbauer 2005)."""

    def deviance(tau_squared: float) -> float:
        weights = 1 / (variances + tau_squared)
        residuals = estimates - np.average(estimates, weights=weights)
        return float(-np.log(weights).sum() + np.log(weights.sum()) + weights @ residuals**2)

    bound = float(np.ptp(estimates)) ** 2
    if not bound:
        return 0.0
    grid = bound * SEARCH_POINTS
    best = int(np.argmin([deviance(point) for point in grid]))
    bracket = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = scipy.optimize.minimize_scalar(deviance, bounds=bracket, options={"xatol": TAU_TOLERANCE * bound})
    return min(0.0, float(found.x), key=deviance)
