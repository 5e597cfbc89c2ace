"""The log-likelihood over a grid of two coefficients, in time that hardly grows with the grid.

A row's term is analytic within π of the real log-odds. So along an axis that moves the row's log-odds by ±h,
interpolation at k Chebyshev points errs by about exp(−k·asinh(π/h)), and a few points stand for the whole axis.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from service.stats.arrays import BLOCK_CELLS, Floats, Ints
from service.stats.fit.likelihood import Sample

DIGITS = 11
MOST_FACTORS = 1000  # Each is at most 2, so their product is finite.


@dataclass(frozen=True, eq=False)
class Patch:
    """Rows that need about as many points. `spread` carries values at the `nodes` of each axis to its grid."""

    rows: Ints
    nodes: tuple[Floats, Floats]
    spread: tuple[Floats, Floats]

    @property
    def seconds(self) -> float:
        return 5e-9 * len(self.rows) * len(self.nodes[0]) * len(self.nodes[1])

    def log_likelihood(self, sample: Sample) -> Floats:
        """These rows' share, on the whole grid. `sample` has the two columns, and the rest as its offset."""
        values: Floats = self.spread[0] @ _exactly(sample.take(self.rows), *self.nodes) @ self.spread[1].T
        return values


def patches(sample: Sample, first: Floats, second: Floats) -> Iterator[Patch]:
    """Group the rows by how far the grid moves them, so that one outlier does not slow the others."""
    reach = np.abs(sample.x.T) * [[np.ptp(first) / 2], [np.ptp(second) / 2]]
    needed = np.ceil(DIGITS * np.log(10) / np.arcsinh(np.pi / np.maximum(reach, 1e-30)))
    group = np.log2(np.clip(needed.max(axis=0), 8, 2048)).astype(np.intp)
    for level in np.flatnonzero(np.bincount(group)):
        rows = np.flatnonzero(group == level)
        counts = needed[:, rows].max(axis=1)
        (across, widen), (up, heighten) = _nodes(first, counts[0]), _nodes(second, counts[1])
        yield Patch(rows, (across, up), (widen, heighten))


def _nodes(axis: Floats, needed: float) -> tuple[Floats, Floats]:
    if needed >= len(axis):
        return axis, np.eye(len(axis))
    count = int(needed)
    nodes, middle, half = chebyshev.chebpts1(count), (axis[0] + axis[-1]) / 2, np.ptp(axis) / 2
    on_nodes, on_axis = (chebyshev.chebvander(at, count - 1) for at in (nodes, (axis - middle) / (half or 1)))
    return middle + half * nodes, np.linalg.solve(on_nodes.T, on_axis.T).T


def _exactly(sample: Sample, first: Floats, second: Floats) -> Floats:
    """Σ (y − ½)η − ½|η| − log(1 + e^−|η|), with one logarithm for a product of many rows."""
    (u, v), offset, half = sample.x.T, sample.logits(np.zeros(2)), sample.y - 0.5
    total: Floats = half @ offset + (half @ u) * first[:, None] + (half @ v) * second
    lines = max(1, BLOCK_CELLS // (len(second) * min(len(half), MOST_FACTORS)))
    for start in range(0, len(half), MOST_FACTORS):
        rows = slice(start, start + MOST_FACTORS)
        across, up = first[:, None, None] * u[rows] + offset[rows], second[:, None] * v[rows]
        for line in range(0, len(first), lines):
            cells = across[line : line + lines] + up
            np.copysign(cells, -1.0, out=cells)
            total[line : line + lines] += 0.5 * cells.sum(axis=2)
            np.exp(cells, out=cells)
            cells += 1
            total[line : line + lines] -= np.log(cells.prod(axis=2))
    return total
