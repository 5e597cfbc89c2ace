"""The log-likelihood over a grid of two coefficients, in time that hardly grows with the grid.

A row's term is analytic within π of the real log-odds. So along an axis that moves the row's log-odds by ±h,
interpolation at k Chebyshev points errs by about exp(−k·asinh(π/h)), and a few points stand for the whole axis.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from service.stats.arrays import BLOCK_CELLS, Floats, Ints, invert
from service.stats.fit.likelihood import Sample

DIGITS = 11
"""To which each row's term is interpolated, so that the sum over a million rows is still right to 1e-5."""

FEWEST_NODES = 8
MOST_NODES = 2048
"""Rows are grouped by the power of two of the nodes that they need, within these limits."""

MOST_FACTORS = 1000
"""One logarithm serves for the product of this many rows' 1 + e^−|η|. Each is at most 2, so the product is finite."""


@dataclass(frozen=True, eq=False)
class Axis:
    """The k points at which ℓ is evaluated, and the matrix (grid points, k) that interpolates from them."""

    nodes: Floats
    interpolation: Floats


@dataclass(frozen=True, eq=False)
class RowGroup:
    """Rows that need about as many nodes on each axis."""

    rows: Ints
    first: Axis
    second: Axis

    @property
    def seconds(self) -> float:
        return 5e-9 * len(self.rows) * len(self.first.nodes) * len(self.second.nodes)

    def log_likelihood(self, sample: Sample) -> Floats:
        """These rows' share, on the whole grid. `sample` has the two columns, and the rest as its offset."""
        at_nodes = _log_likelihoods(sample.take(self.rows), self.first.nodes, self.second.nodes)
        on_grid: Floats = self.first.interpolation @ at_nodes @ self.second.interpolation.T
        return on_grid


def row_groups(sample: Sample, first: Floats, second: Floats) -> Iterator[RowGroup]:
    """Group the rows by how far the grid's two axes move them, so that one outlier does not slow the others."""
    half_widths = np.abs(sample.x.T) * [[np.ptp(first) / 2], [np.ptp(second) / 2]]
    with np.errstate(divide="ignore", over="ignore"):
        needed = np.ceil(DIGITS * np.log(10) / np.arcsinh(np.pi / half_widths)).clip(min=1)
    powers = np.log2(np.clip(needed.max(axis=0), FEWEST_NODES, MOST_NODES)).astype(np.intp)
    for power in np.flatnonzero(np.bincount(powers)):
        rows = np.flatnonzero(powers == power)
        on_first, on_second = needed[:, rows].max(axis=1)
        yield RowGroup(rows, _axis(first, on_first), _axis(second, on_second))


def _axis(grid: Floats, needed: float) -> Axis:
    if needed >= len(grid):
        return Axis(grid, np.eye(len(grid)))
    middle, half_width = (grid[0] + grid[-1]) / 2, np.ptp(grid) / 2
    nodes = chebyshev.chebpts1(int(needed))
    basis_at_nodes = chebyshev.chebvander(nodes, len(nodes) - 1).astype(np.float64)
    basis_on_grid = chebyshev.chebvander((grid - middle) / (half_width or 1), len(nodes) - 1)
    return Axis(middle + half_width * nodes, basis_on_grid @ invert(basis_at_nodes))


def _log_likelihoods(sample: Sample, first: Floats, second: Floats) -> Floats:
    """(first, second): Σ a((y − ½)η − ½|η| − log(1 + e^−|η|)) at each pair of coefficients, for sampling weights a."""
    (u, v), offset = sample.x.T, sample.logits(np.zeros(2))
    weights = sample.weighted(np.ones(len(offset)))
    sides = weights * (sample.y - 0.5)
    total: Floats = sides @ offset + (sides @ u) * first[:, None] + (sides @ v) * second
    n_lines = max(1, BLOCK_CELLS // (len(second) * min(len(offset), MOST_FACTORS)))
    for start in range(0, len(offset), MOST_FACTORS):
        rows = slice(start, start + MOST_FACTORS)
        along_first = first[:, None, None] * u[rows] + offset[rows]
        along_second = second[:, None] * v[rows]
        for lines in (slice(line, line + n_lines) for line in range(0, len(first), n_lines)):
            cells = along_first[lines] + along_second
            np.copysign(cells, -1.0, out=cells)
            total[lines] += 0.5 * (cells @ weights[rows])
            np.exp(cells, out=cells)
            cells += 1
            total[lines] -= np.log(cells.prod(axis=2)) if sample.weights is None else np.log(cells) @ weights[rows]
    return total
