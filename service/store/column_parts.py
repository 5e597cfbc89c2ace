"""A dataset's column as rows of `dataset_columns`, none too large for PostgreSQL or `pg_dump`.

Most columns are one row, at their position. A larger one goes on in further rows: part `k` of the column at position
`p` is at `k * n_columns + p`.
"""

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from service.store.packing import pack
from service.tables.table import Column, Labels

# PostgreSQL takes 1 GB in a value, also as text. There a byte takes two, and a character in JSON up to twelve.
MOST_BYTES = 2**26
MOST_CHARACTERS = 2**23


class ColumnPart(NamedTuple):
    levels: list[str] | None
    cells: bytes


def parts_of(column: Column) -> list[ColumnPart]:
    if isinstance(column, Labels):
        packed, levels = pack(column.codes.astype(np.float64)), _split(column.levels)
    else:
        packed, levels = pack(column.values), []
    pieces = [packed[start : start + MOST_BYTES] for start in range(0, len(packed), MOST_BYTES)]
    return [ColumnPart(some_levels, piece or b"") for some_levels, piece in zip_longest(levels, pieces)]


def joined(parts: Sequence[ColumnPart]) -> tuple[list[str], bytes]:
    """A column's levels and its packed cells."""
    return [level for part in parts for level in part.levels or ()], b"".join(part.cells for part in parts)


def _split(levels: list[str]) -> list[list[str]]:
    """Runs of at most `MOST_CHARACTERS`, plus one level."""
    ends = np.fromiter(map(len, levels), np.int64, len(levels)).cumsum()
    starts = np.flatnonzero(np.diff(ends // MOST_CHARACTERS)) + 1
    return [levels[start:end] for start, end in pairwise([0, *starts.tolist(), len(levels)])]
