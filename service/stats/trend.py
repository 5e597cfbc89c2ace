"""Whether the risks at the values of a predictor follow no smooth or steady trend."""

import numpy as np
import scipy

from service.stats.arrays import Floats

SIGNIFICANCE = 0.001
LEAST_UNEXPLAINED = 0.1
"""With very many rows no curve fits exactly, so the misfit must also be this share of all the variation."""


def departs_from_trend(values: Floats, events: Floats, totals: Floats) -> bool:
    """For k increasing values, each with its events among so many rows. All three are (k,).

    The empirical log-odds, log((e + ½) / (n − e + ½)), have the variances 1/(e + ½) + 1/(n − e + ½). A trend's
    misfit is its weighted sum of squares (Berkson's minimum logit χ²). The trends tried are a polynomial in the value,
    and the best rising and falling steps (isotonic regression).
    """
    logits = np.log((events + 0.5) / (totals - events + 0.5))
    weights = 1 / (1 / (events + 0.5) + 1 / (totals - events + 0.5))

    def misfit(fitted: Floats | float) -> float:
        return float(weights @ (logits - fitted) ** 2)

    degree = 2 if len(values) <= 7 else 3
    if len(values) <= degree + 1:
        return False
    curve = np.polynomial.Polynomial.fit(values, logits, degree, w=np.sqrt(weights))
    least = max(
        scipy.special.chdtri(len(values) - degree - 1, SIGNIFICANCE),
        LEAST_UNEXPLAINED * misfit(float(np.average(logits, weights=weights))),
    )
    if misfit(curve(values)) <= least:
        return False
    steps = (scipy.optimize.isotonic_regression(logits, weights=weights, increasing=up).x for up in (True, False))
    return all(misfit(fitted) > least for fitted in steps)
