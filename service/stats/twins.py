"""Rows that are identical. Leaving out one gives the same fit as leaving out another, so they share a fold."""

import numpy as np

from service.stats.arrays import Ints
from service.stats.fit.likelihood import Sample


def first_twins(sample: Sample, rows: Ints) -> Ints:
    """For each of these rows, the first of them that has the same terms, outcome, weight and offset."""
    part = sample.take(rows)
    columns = [*part.x.T, *(column for column in (part.y, part.weights, part.offset) if column is not None)]
    # Sorting a checksum is far quicker than sorting whole rows. Rows that share one are then compared.
    checksums = np.zeros(len(rows))
    for number, column in enumerate(columns, 1):
        checksums += np.sin(number) * column
    _, firsts, groups = np.unique(checksums, return_index=True, return_inverse=True)
    candidates = firsts[groups]
    identical = np.all([column == column[candidates] for column in columns], axis=0)
    return np.where(identical, rows[candidates], rows)
