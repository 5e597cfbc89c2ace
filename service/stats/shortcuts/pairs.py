"""Products of each two columns. With them, many weighted Gram matrices or quadratic forms are one matrix product."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from service.stats.arrays import Floats

Precision = TypeVar("Precision", np.float32, np.float64)


def pairs(z: NDArray[Precision]) -> NDArray[Precision]:
    """(p(p + 1)/2, rows): the upper triangle of z⊗z for each column of z (p, rows), ordered as `np.triu_indices`."""
    width = len(z)
    products = np.empty((width * (width + 1) // 2, z.shape[1]), z.dtype)
    start = 0
    for j, term in enumerate(z):
        np.multiply(term, z[j:], out=products[start : start + width - j])
        start += width - j
    return products


def pair_copies(width: int) -> Floats:
    """How often each of the `pairs` occurs in z⊗z: once on the diagonal, and twice off it."""
    return np.where(np.equal(*np.triu_indices(width)), 1.0, 2.0)


def unpack_pairs(packed: Floats, width: int) -> Floats:
    """Symmetric matrices (m, p, p) from their upper triangles (m, p(p + 1)/2)."""
    first, second = np.triu_indices(width)
    places = np.empty((width, width), np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return packed.take(places, axis=1)
