"""Find the rows that are whole copies of earlier ones."""

import numpy as np

from service.stats.arrays import Bools, Ints
from service.tables.table import Column, Labels, Table


def later_copies(table: Table) -> Bools:
    kinds = np.zeros(table.n_rows, np.intp)
    for name in table.names:
        kinds = refined(kinds, table[name])
    is_copy = np.ones(table.n_rows, bool)
    is_copy[np.unique(kinds, return_index=True)[1]] = False
    return is_copy


def refined(kinds: Ints, column: Column) -> Ints:
    """Rows have one number in `kinds` while they are alike. Here they must also be alike in this column."""
    codes = column.codes if isinstance(column, Labels) else np.unique(column.values, return_inverse=True)[1]
    return np.unique(kinds * (len(column) + 2) + codes + 1, return_inverse=True)[1]
