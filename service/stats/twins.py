"""Rows that are identical. Leaving out one gives the same fit as leaving out another, so they share a fold."""

import numpy as np

from service.stats.arrays import Ints
from service.stats.fit.likelihood import Sample


def first_twins(sample: Sample, rows: Ints) -> Ints:
    """For each of these rows, the first of them that has the same terms, outcome, weight and offset."""
    part = sample.take(rows)
    columns = [column for column in (part.x, part.y, part.weights, part.offset) if column is not None]
    cells = np.ascontiguousarray(np.column_stack(columns))
    row_bytes = cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1]))).ravel()
    _, first, group = np.unique(row_bytes, return_index=True, return_inverse=True)
    return rows[first[group]]
