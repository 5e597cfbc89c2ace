"""Each row's log-odds from the fit without it, by a series with an error estimate. The notation is `reference.py`'s.

Without row i, the first Newton step is t·H⁻¹xᵢ, where t = aᵢ(μᵢ − yᵢ)/(1 − hᵢ) (Pregibon 1981). Expanding the fold's
score equation one order further, with Kⱼ = zᵢ·zⱼ and sums over the other rows j, row i's own log-odds change by

    Δ = t·qᵢ − ½t² Σ sⱼKⱼ³ / (1 − hᵢ),

and the next term is at most ⅔|t|³ Σ wⱼKⱼ⁴ / (1 − hᵢ). The two functions here differ in how they take those two sums.
Both give NaN for a row whose risk they cannot vouch for.
"""

import numpy as np

from service.stats.arrays import Floats, Ints, blocks, quadratic
from service.stats.fit.likelihood import variance
from service.stats.fit.separation import LARGEST_VARIANCE
from service.stats.shortcuts.reference import ReferenceFit
from service.stats.shortcuts.third_derivative import ThirdDerivative

RISK_ERROR = 5e-7
"""The largest estimated error in a risk. It is half of what is promised, which leaves room for the later terms."""

LONGEST_FIRST_STEP = 0.5
"""A fold whose first Newton step changes no η by this much has a finite maximum, and its series converges quickly."""

TILE_ROWS = 256
TILE_COLUMNS = 512
"""Two tiles of K of this size fill a core's own cache."""


def is_expandable(reference: ReferenceFit) -> bool:
    """Whether H⁻¹ has enough digits left for a series."""
    return reference.largest_q < LARGEST_VARIANCE


def by_tensor(reference: ReferenceFit) -> Floats:
    """(n,), in O(np³) for all rows: the cubic sum comes from the tensor T, and the quartic one is bounded."""
    q = reference.q
    cubic = ThirdDerivative(reference).along_rows() - reference.skews * q * q * q
    return _sum_series(reference, slice(None), cubic, q * quartic_ratios(reference))


def by_products(reference: ReferenceFit, rows: Ints) -> Floats:
    """For some rows, in O(np) each: both sums are taken in full. With many terms, that is quicker and tighter."""
    z = reference.whitened
    skews, curvatures = reference.skews.astype(np.float32), reference.curvatures.astype(np.float32)
    cubic, quartic = np.zeros((2, len(rows)))
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), TILE_ROWS):
            tile = slice(start, start + TILE_ROWS)
            own_z = z.take(rows[tile], axis=1).T
            for others in blocks(z.shape[1], len(own_z), fewest=TILE_COLUMNS):
                products = own_z @ z[:, others]
                own_columns = rows[tile] - others.start
                inside = (own_columns >= 0) & (own_columns < products.shape[1])
                products[inside, own_columns[inside]] = 0
                squares = products * products
                cubic[tile] += np.multiply(products, squares, out=products) @ skews[others]
                quartic[tile] += np.multiply(squares, squares, out=squares) @ curvatures[others]
    return _sum_series(reference, rows, cubic, quartic)


def by_products_seconds(n_rows: int, n_columns: int) -> float:
    """For one row."""
    return n_rows * (6e-10 + 2e-11 * n_columns)


def quartic_ratios(reference: ReferenceFit) -> Floats:
    """(n,): dᵀMd for each row's direction d = H⁻¹xᵢ. Times qᵢ, it bounds Σ wⱼKⱼ⁴."""
    inverse = reference.fit.inverse
    return quadratic(reference.sample.x, inverse @ reference.quartic_form @ inverse)


def _sum_series(reference: ReferenceFit, rows: Ints | slice, cubic: Floats, quartic: Floats) -> Floats:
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
