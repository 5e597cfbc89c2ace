"""Restricted cubic splines, as in Harrell's Regression Modeling Strategies."""

from collections.abc import Sequence

import numpy as np

from service.stats.arrays import Floats

TIED = 0.05
"""A value that this share of the rows hold is crowded."""

SMALL_SAMPLE = range(10, 100)
"""With so many values, the outer knots are the fifth smallest and the fifth largest."""


def default_knots(values: Floats, count: int) -> list[float]:
    """Evenly spaced quantiles, as rcspline.eval in R's Hmisc places them. Ties can leave fewer than `count`."""
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= count + 2:
        return list(distinct[1:-1].tolist())
    # Where only an end is crowded, as by the zeros of pack-years, the value next to it is a knot.
    tied = counts / len(values) >= TIED
    first, last = (bool(tied[end] and not tied[1:-1].any()) for end in (0, -1))
    above = distinct[1] if first else -np.inf
    below = distinct[-2] if last else np.inf
    rest = values[(values > above) & (values < below)]
    n_free = count - first - last
    knots = np.quantile(rest, np.linspace(outer if n_free > 2 else 0.5, 1 - outer, n_free))
    if len(set(knots)) < min(n_free, 3):
        knots = np.quantile(rest, np.linspace(outer, 1 - outer, 2 * n_free))
    if len(rest) in SMALL_SAMPLE and n_free > 1:
        lowest, highest = np.sort(rest)[[4, -5]]
        if not first:
            knots[0] = lowest
        if not last:
            knots[n_free - 1] = highest
    beside_crowded_ends = distinct[[1, -2]][[first, last]]
    return sorted({*knots.tolist(), *beside_crowded_ends.tolist()})


def spline_basis(values: Floats, knots: Sequence[float]) -> Floats:
    """(n, knots − 1): the values, then cubic terms that are linear beyond the outer knots, on the scale of rms.

    For knots t₁ < … < tₖ, term j is [(x − tⱼ)₊³ − (x − tₖ₋₁)₊³ (tₖ − tⱼ)/(tₖ − tₖ₋₁)] / (tₖ − t₁)² up to tₖ.
    Beyond, it goes on along its tangent, which avoids the difference of large cubes.
    """
    *inner, penultimate, last = knots
    x, own = values[:, None], np.array(inner)
    within = np.minimum(x, last)
    rise = np.maximum(within - own, 0)
    fall = np.maximum(within - penultimate, 0)
    cubic = rise * rise * rise - fall * fall * fall * (last - own) / (last - penultimate)
    tail = 3 * (last - own) * (penultimate - own) * (x - within)
    return np.hstack([x, (cubic + tail) / (last - knots[0]) ** 2])
