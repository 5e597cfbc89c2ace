"""Restricted cubic splines, as in Harrell's Regression Modeling Strategies."""

from collections.abc import Sequence

import numpy as np

from service.stats.arrays import Floats

TIED = 0.05


def default_knots(values: Floats, count: int) -> list[float]:
    """Evenly spaced quantiles, as rms places them. Ties can leave fewer than `count`."""
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= count + 2:
        return list(distinct[1:-1].tolist())
    # Where only an end is crowded, as by the zeros of pack-years, the value next to it is a knot.
    tied = counts / len(values) >= TIED
    first, last = (bool(tied[end] and not tied[1:-1].any()) for end in (0, -1))
    rest = values[(values > (distinct[1] if first else -np.inf)) & (values < (distinct[-2] if last else np.inf))]
    n_free = count - first - last
    knots = np.quantile(rest, np.linspace(outer if n_free > 2 else 0.5, 1 - outer, n_free))
    if len(set(knots)) < min(n_free, 3):
        knots = np.quantile(rest, np.linspace(outer, 1 - outer, 2 * n_free))
    if 10 <= len(rest) < 100 and n_free > 1:
        lowest, highest = np.sort(rest)[[4, -5]]
        knots[0], knots[n_free - 1] = knots[0] if first else lowest, knots[n_free - 1] if last else highest
    return sorted({*knots.tolist(), *distinct[[1, -2]][[first, last]].tolist()})


def spline_basis(values: Floats, knots: Sequence[float]) -> Floats:
    """(n, knots − 1): the values, then cubic terms that are linear beyond the outer knots, on the scale of rms."""
    *inner, penultimate, last = knots
    x, own = values[:, None], np.array(inner)
    within = np.minimum(x, last)
    rise, fall = np.maximum(within - own, 0), np.maximum(within - penultimate, 0)
    cubic = rise * rise * rise - fall * fall * fall * (last - own) / (last - penultimate)
    tail = 3 * (last - own) * (penultimate - own) * (x - within)
    return np.hstack([x, (cubic + tail) / (last - knots[0]) ** 2])
