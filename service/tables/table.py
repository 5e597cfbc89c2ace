"""The typed table that every reader produces and every model consumes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from service.errors import Unusable, listed, shown, suggestion


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric column. A missing cell is NaN; no cell is infinite."""

    name: str
    values: NDArray[np.float64]
    type: Literal["number"] = "number"

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return np.isnan(self.values)

    def take(self, rows: NDArray[np.intp]) -> "Numbers":
        return replace(self, values=self.values[rows])

    def as_labels(self) -> "Labels":
        """The same cells as levels, in numeric order."""
        distinct = np.unique(self.values[~self.missing])
        codes = np.where(self.missing, -1, np.searchsorted(distinct, self.values)).astype(np.int32)
        return Labels(self.name, codes, [number_text(value) for value in distinct.tolist()])


@dataclass(frozen=True, eq=False)
class Labels:
    """Any other column, as an index into its distinct `levels`; a missing cell is -1.

    `mixed` is mostly numbers with some text, such as `<0.5`: it may be stored, but not fitted as it is.
    """

    name: str
    codes: NDArray[np.int32]
    levels: list[str]
    type: Literal["text", "date", "mixed"] = "text"

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def take(self, rows: NDArray[np.intp]) -> "Labels":
        """These rows, with only the levels that they hold."""
        codes = self.codes[rows]
        held = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        renumbered = np.append(held.cumsum() - 1, -1).astype(np.int32)
        return replace(self, codes=renumbered[codes], levels=list(compress(self.levels, held)))

    def as_labels(self) -> "Labels":
        return self


Column = Numbers | Labels


class Table:
    """Columns of one length, by name."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = {column.name: column for column in columns}

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            raise unknown_column(name, self.names)
        return self.columns[name]


def unknown_column(name: str, known: Iterable[str]) -> Unusable:
    known = list(known)
    hint = suggestion(name, known) or f" It has {listed(known)}."
    return Unusable("unknown_column", f"The dataset has no column {shown(name)}.{hint}")


def number_text(value: float) -> str:
    """The shortest text that reads back as this number: `2`, not `2.0`."""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
