"""Whether the likelihood has a finite maximum, and if not, the direction in which it rises for ever.

A row's margin along a direction d is (2y − 1)·xᵀd. There is no maximum exactly when some d leaves no margin negative
and one positive (Albert and Anderson 1984). Positive weights and an offset change nothing in that.
"""

import numpy as np
import scipy

from service.stats.arrays import Bools, Floats, quadratic
from service.stats.fit.likelihood import Sample
from service.stats.fit.newton import Fit

LARGEST_VARIANCE = 1e8
"""Past this q = xᵀH⁻¹x, too few digits of H⁻¹ are left to prove anything with."""

PROOF_LIMIT = 0.5
"""A maximum exists if λ·√(max q) is below 1. Half of that leaves room for rounding."""

ROUNDING = 1e-9
"""A margin this small, beside the largest, counts as zero."""

FEASIBILITY = 1e-10
"""The linear program must keep its constraints better than ROUNDING."""

NEGLIGIBLE_SLOPE = 1e-7
"""The linear program's slopes sum to 1 in size, and one this small is its rounding error."""

ROWS_PER_ROUND = 500
"""The linear program starts with about this many rows, and each round adds as many of those that it got most wrong."""


class Separated(ArithmeticError):
    """Maximum likelihood was asked for where it does not exist. `columns` marks those that separate."""

    def __init__(self, columns: Bools) -> None:
        self.columns = columns


def separating_direction(sample: Sample, fit: Fit) -> Floats | None:
    """None if `fit` is a finite maximum."""
    if _proves_maximum(sample, fit):
        return None
    # A fit that diverges is usually heading in such a direction already.
    for direction in (fit.point.beta, fit.inverse @ fit.point.gradient):
        if separates(sample, direction):
            return direction
    return _widest_margin(sample, np.ones(len(sample.y), bool))


def separates(sample: Sample, direction: Floats) -> bool:
    """Whether moving this way fits some row better and none worse."""
    return bool(separated_rows(sample, direction).any())


def separated_rows(sample: Sample, direction: Floats) -> Bools:
    """The rows that gain from moving this way, where every other row's loss is mere rounding beside that."""
    margins = _margins(sample, direction)
    separated: Bools = (margins > ROUNDING * np.abs(direction).max()) & (margins.min() >= -ROUNDING * margins)
    return separated


def separating_columns(sample: Sample) -> Bools:
    """A small set of columns that together separate every row that can be separated."""
    columns, unseparated = np.zeros(sample.x.shape[1], bool), np.ones(len(sample.y), bool)
    while (direction := _widest_margin(sample, unseparated)) is not None:
        columns |= np.abs(direction) > NEGLIGIBLE_SLOPE
        unseparated &= _margins(sample, direction) <= ROUNDING
        # Rows left on the boundary would each draw in some other column, so spend the chosen ones first.
        chosen = sample.keep(np.union1d(0, np.flatnonzero(columns)))
        while (direction := _widest_margin(chosen, unseparated)) is not None:
            unseparated &= _margins(chosen, direction) <= ROUNDING
    return columns


def _margins(sample: Sample, direction: Floats) -> Floats:
    return (2 * sample.y - 1) * (sample.x @ direction)


def _proves_maximum(sample: Sample, fit: Fit) -> bool:
    """Whether λ·√(max q) is small enough for a maximum to exist, with the Newton decrement λ² and q = xᵀH⁻¹x."""
    if not fit.converged or fit.inverse.diagonal().min() <= 0:
        return False
    largest = np.trace(fit.inverse) * sample.x.size  # On scaled columns this bounds q, with no pass over the rows.
    if largest >= LARGEST_VARIANCE:
        largest = quadratic(sample.x, fit.inverse).max()
    return bool(largest < LARGEST_VARIANCE and abs(fit.step @ fit.point.gradient) * largest < PROOF_LIMIT**2)


def _widest_margin(sample: Sample, wanted: Bools) -> Floats | None:
    """Maximise the margins of the wanted rows, with none negative and |slopes|₁ ≤ 1, which favours few columns.

    Few rows bind, so the linear program gains them as they are violated.
    """
    n_rows, n_columns = sample.x.shape
    sign = 2 * sample.y - 1
    gain = (sign * wanted) @ sample.x / n_rows
    size = np.tile(np.r_[0.5 / np.sqrt(n_rows), np.ones(n_columns - 1)], 2)
    binding = np.zeros(n_rows, bool)
    binding[:: n_rows // ROWS_PER_ROUND + 1] = True
    while True:
        signed = sample.x[binding] * sign[binding, None]
        parts = scipy.optimize.linprog(
            np.r_[-gain, gain],
            np.vstack([np.hstack([-signed, signed]), size]),
            np.r_[np.zeros(len(signed)), 1],
            options={"primal_feasibility_tolerance": FEASIBILITY},
        ).x
        if parts is None:
            return None
        direction = parts[:n_columns] - parts[n_columns:]
        margins = _margins(sample, direction)
        violated = np.flatnonzero(~binding & (margins < -ROUNDING * margins.max()))
        if not len(violated):
            return direction if separates(sample, direction) and (margins[wanted] > ROUNDING).any() else None
        binding[violated[np.argsort(margins[violated])[:ROWS_PER_ROUND]]] = True
