"""Array types, and matrix products taken in cache-sized blocks of rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

BLOCK_CELLS = 2**16
"""Half a megabyte of floats, so that a block and its temporaries stay in a core's cache."""

ROUNDING_ERROR = 1e-15
"""The relative error of a few operations in float64."""

COLLINEAR = 1e-10
"""A column is a combination of others if they leave less than this share of its sum of squares."""


def blocks(n_rows: int, width: int, fewest: int = 4096) -> Iterator[slice]:
    """Slices that cover the rows of an (n_rows, width) array.

    NumPy copies runs shorter than about 4096 through a buffer, which costs more than missing the cache.
    """
    size = max(fewest, BLOCK_CELLS // max(width, 1))
    return (slice(start, start + size) for start in range(0, n_rows, size))


def gram(x: Floats, weights: Floats) -> Floats:
    """Xᵀ diag(weights) X, for x (n, p) and weights (n,)."""
    total = np.zeros((x.shape[1], x.shape[1]))
    for rows in blocks(*x.shape):
        total += (x[rows].T * weights[rows]) @ x[rows]
    return total


def quadratic(x: Floats, matrix: Floats) -> Floats:
    """xᵢᵀ matrix xᵢ for each row of x (n, p)."""
    result = np.empty(len(x))
    for rows in blocks(*x.shape):
        block = x[rows].T
        np.einsum("ji,ji->i", matrix @ block, block, out=result[rows])
    return result


def invert(matrices: Floats) -> Floats:
    return np.linalg.inv(matrices).astype(np.float64, copy=False)


def to_units(centre: Floats, scale: Floats) -> Floats:
    """The matrix that carries coefficients of centred and scaled terms, the intercept first, to their own units."""
    matrix = np.diag(1 / scale)
    matrix[0] -= centre / scale
    return matrix


def sum_by(groups: Ints, values: Floats) -> Floats:
    """The sum of the rows of values (n, p) in each group, numbered from 0."""
    return np.column_stack([np.bincount(groups, column) for column in values.T])


def independent_columns(products: Floats, tolerance: float = COLLINEAR) -> Bools:
    """Which columns are not linear combinations of earlier ones, given XᵀX (p, p).

    This is Gram–Schmidt on coefficients: row j of `basis` combines the columns into a unit vector orthogonal to the
    earlier ones.
    """
    basis = np.zeros_like(products)
    lengths = np.sqrt(products.diagonal())
    for j, row in enumerate(products):
        residual = -(basis[:j] @ row) @ basis[:j]
        residual[j] = 1
        square = residual @ products @ residual
        # What is left of the column must also exceed the rounding in the terms that cancelled.
        if square > tolerance * row[j] + ROUNDING_ERROR * (np.abs(residual) @ lengths) ** 2:
            basis[j] = residual / np.sqrt(square)
    return basis.diagonal() > 0
