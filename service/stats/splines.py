"""Restricted cubic splines, as in Harrell's Regression Modeling Strategies."""

from collections.abc import Sequence

import numpy as np

from service.stats.arrays import Floats


def default_knots(values: Floats, count: int) -> list[float]:
    """Evenly spaced quantiles. Under 100 values, the outer knots are the fifth smallest and the fifth largest."""
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    knots = np.quantile(values, np.linspace(outer, 1 - outer, count))
    if 10 <= len(values) < 100:
        knots[[0, -1]] = np.sort(values)[[4, -5]]
    return sorted(set(knots.tolist()))


def spline_basis(values: Floats, knots: Sequence[float]) -> Floats:
    """(n, knots − 1): the values, then cubic terms that are linear beyond the outer knots, on the scale of rms."""
    *inner, penultimate, last = knots
    x, own = values[:, None], np.array(inner)
    within = np.minimum(x, last)
    rise, fall = np.maximum(within - own, 0), np.maximum(within - penultimate, 0)
    cubic = rise * rise * rise - fall * fall * fall * (last - own) / (last - penultimate)
    tail = 3 * (last - own) * (penultimate - own) * (x - within)
    return np.hstack([x, (cubic + tail) / (last - knots[0]) ** 2])
