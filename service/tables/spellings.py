"""A column's distinct cells. Most clinical columns have few, so each is read once for all its rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.tables.table import Column, Numbers

JUDGED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Spellings:
    """`places` says which of the `cells` each row has. Without it, `cells` are the rows themselves."""

    cells: pl.Series
    places: NDArray[np.intp] | None = None

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        if self.places is None:
            return np.ones(len(self.cells), np.intp)
        return np.bincount(self.places, minlength=len(self.cells))

    def first_row(self, place: int) -> int:
        return place if self.places is None else int((self.places == place).argmax())

    def spread(self, column: Column) -> Column:
        """From one entry for each cell to one for each row."""
        if self.places is None:
            return column
        if isinstance(column, Numbers):
            return replace(column, values=column.values[self.places])
        return replace(column, codes=column.codes[self.places])


def spellings_of(text: pl.Series) -> Spellings:
    if len(text) < JUDGED_ROWS or text.head(JUDGED_ROWS).n_unique() > JUDGED_ROWS // 2:
        return Spellings(text)
    distinct = text.unique(maintain_order=True).drop_nulls()
    places = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(len(distinct))
    return Spellings(distinct.extend_constant(None, 1), places.to_numpy())
