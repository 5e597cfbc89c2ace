"""Fixed points that stand in for random draws, so that a mean over a patient's gaps is the same on every call.

They are a Korobov lattice: in dimension j, point i has the share (i·gʲ mod N)/N, moved to the middle of its cell.
Served risks depend on these numbers, so they must not change.
"""

from functools import cache
from statistics import NormalDist

import numpy as np

from service.stats.arrays import Floats, Ints

POINTS = 127
GENERATOR = 58
"""A primitive root of 127, so no two dimensions are alike or opposite. Of those, it averages a logistic curve best."""

DIMENSIONS = 48
"""Further gaps of one patient use the same dimensions again, since 127 symmetric points span only 63."""


def all_points(n_rows: int) -> Ints:
    """(n_rows, 127): the number of every point, for each row."""
    return np.broadcast_to(np.arange(POINTS), (n_rows, POINTS))


def lattice(dimension: int) -> tuple[Floats, Floats]:
    """The points in one dimension, (127,) each: as uniform shares, and as standard normal values."""
    uniform, normal = _points()
    return uniform[dimension % DIMENSIONS], normal[dimension % DIMENSIONS]


@cache
def _points() -> tuple[Floats, Floats]:
    """The normal values are whitened, which makes the mean and the variance of any linear function exact."""
    multipliers = [pow(GENERATOR, power, POINTS) for power in range(DIMENSIONS)]
    cells = (np.outer(multipliers, np.arange(POINTS)) + POINTS // 2) % POINTS
    shares = (np.arange(POINTS) + 0.5) / POINTS
    normal = np.array([NormalDist().inv_cdf(share) for share in shares])[cells]
    root = np.linalg.cholesky(normal @ normal.T / POINTS)
    return shares[cells], np.asarray(np.linalg.solve(root, normal), float)
