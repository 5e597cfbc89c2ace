"""Each row's log-odds from the fit without it, by a series with an error estimate. The notation is `reference.py`'s.

Without row i, the first Newton step is t·H⁻¹xᵢ, where t = aᵢ(μᵢ − yᵢ)/(1 − hᵢ) (Pregibon 1981). Expanding the fold's
score equation one order further, with Kⱼ = zᵢ·zⱼ and sums over the other rows j, row i's own log-odds change by

    Δ = t·qᵢ − ½t² Σ sⱼKⱼ³ / (1 − hᵢ),

and the next term is at most ⅔|t|³ Σ wⱼKⱼ⁴ / (1 − hᵢ). The two functions here differ in how they take those two sums.
Both give NaN for a row whose risk they cannot vouch for.
"""

from collections.abc import Callable

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, quadratic
from service.stats.fit.likelihood import variance
from service.stats.fit.separation import LARGEST_VARIANCE
from service.stats.shortcuts.reference import ReferenceFit
from service.stats.shortcuts.third_derivative import ThirdDerivative

RISK_ERROR = 5e-7
"""The largest estimated error in a risk. It is half of what is promised, which leaves room for the later terms."""

LONGEST_FIRST_STEP = 0.5
"""A fold whose first Newton step changes no η by this much has a finite maximum, and its series converges quickly."""

TILE_ROWS = 256
TILE_CELLS = 2**17
"""K is taken in tiles, two of which fill a core's own cache."""


def is_expandable(reference: ReferenceFit) -> bool:
    """Whether H⁻¹ has enough digits left for a series."""
    return reference.largest_q < LARGEST_VARIANCE


def by_tensor(reference: ReferenceFit) -> Floats:
    """(n,), in O(np³) for all rows: the cubic sum comes from the tensor T, and the quartic one is bounded."""
    q = reference.q
    cubic = ThirdDerivative(reference).along_rows() - reference.skews * q * q * q
    return _sum_series(reference, slice(None), cubic, q * quartic_ratios(reference))


def by_products(reference: ReferenceFit, rows: Ints, report: Callable[[int], None]) -> Floats:
    """For some rows, in O(np) each: both sums are taken in full. With many terms, that is quicker and tighter.

    K is symmetric, so a tile between two groups of the wanted rows serves both. `report` is told of each group's size.
    """
    order: Ints = np.r_[rows, np.delete(np.arange(len(reference.q)), rows)]
    z = np.take(reference.whitened, order, axis=1)
    skews = reference.skews[order].astype(np.float32)
    curvatures = reference.curvatures[order].astype(np.float32)
    cubic, quartic = np.zeros((2, len(order)))
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), TILE_ROWS):
            own = slice(start, min(start + TILE_ROWS, len(rows)))
            own_z = np.ascontiguousarray(z[:, own].T)
            width = TILE_CELLS // len(own_z)
            for others in (own, *(slice(first, first + width) for first in range(own.stop, len(order), width))):
                products = own_z @ z[:, others]
                if others is own:
                    np.fill_diagonal(products, 0)
                squares = products * products
                cubes = np.multiply(products, squares, out=products)
                fourth_powers = np.multiply(squares, squares, out=squares)
                cubic[own] += cubes @ skews[others]
                quartic[own] += fourth_powers @ curvatures[others]
                if own.stop <= others.start < len(rows):
                    cubic[others] += skews[own] @ cubes
                    quartic[others] += curvatures[own] @ fourth_powers
            report(len(own_z))
    return _sum_series(reference, rows, cubic[: len(rows)], quartic[: len(rows)])


def is_promising(reference: ReferenceFit, rows: Ints) -> Bools:
    """Which rows `by_products` is likely to pass. For normal terms, Σ wⱼKⱼ⁴ is about 3qᵢ²/Σ wⱼ, and seldom far less."""
    quartic = 3 * reference.q[rows] ** 2 / reference.curvatures.sum()
    return ~np.isnan(_sum_series(reference, rows, np.zeros(len(rows)), quartic))


def by_products_seconds(n_rows: int, n_columns: int) -> float:
    """For one row."""
    return n_rows * (5e-10 + 1.5e-11 * n_columns)


def quartic_ratios(reference: ReferenceFit) -> Floats:
    """(n,): dᵀMd for each row's direction d = H⁻¹xᵢ. Times qᵢ, it bounds Σ wⱼKⱼ⁴."""
    inverse = reference.fit.inverse
    return quadratic(reference.sample.x, inverse @ reference.quartic_form @ inverse)


def _sum_series(reference: ReferenceFit, rows: Ints | slice, cubic: Floats, quartic: Floats) -> Floats:
    """The held-out log-odds η + tq − ½t²·cubic/(1 − h) of k rows, with t = a(μ − y)/(1 − h). NaN where they fail.

    `cubic` (k,) is Σ sⱼKⱼ³ over the other rows. `quartic` (k,) is Σ wⱼKⱼ⁴ or a bound on it, and gives the error
    ⅔|t|³·quartic/(1 − h). The notation is in docs/resampling.md.
    """
    q = reference.q[rows]
    remaining = 1 - reference.leverages[rows]
    with np.errstate(all="ignore"):
        t = -reference.residuals[rows] / remaining
        logits = reference.eta[rows] + t * (q - 0.5 * t * cubic / remaining)
        logit_errors = 2 / 3 * np.abs(t * t * t) * quartic / remaining
        accurate = (remaining > 0) & (variance(logits) * logit_errors <= RISK_ERROR)
        first_steps = np.abs(t) * np.sqrt(q * reference.largest_q)
    # The test of the first step is needed too: where w is tiny, so is the error estimate, even in a separated fold.
    doubtful = np.flatnonzero(accurate & (first_steps >= LONGEST_FIRST_STEP))
    if len(doubtful):
        doubtful_rows = np.arange(len(reference.q))[rows][doubtful]
        directions = reference.sample.x[doubtful_rows] @ reference.fit.inverse
        first_steps[doubtful] = np.abs(t[doubtful]) * reference.tight_move_bounds(directions)
    return np.where(accurate & (first_steps < LONGEST_FIRST_STEP), logits, np.nan)
