"""The typed table that every reader produces and every model consumes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from service.errors import Unusable, listed, shown, suggestion


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnMetadata:
    """What a file says about a column, besides its name and cells."""

    label: str | None = None
    """A name for readers: a statistics package's variable label, or the cell in a row of labels."""
    value_labels: dict[str, str] = field(default_factory=dict)
    """The file's codes, as `number_text` writes them, and their labels.

    In `Labels` the labels have replaced the codes; match them to levels by `level_key`. In `Numbers` the codes remain.
    """
    repeats: str | None = None
    """The name in the file, if several columns had it and this one was numbered."""


@dataclass(frozen=True, eq=False)
class Numbers(ColumnMetadata):
    """A numeric column. A missing cell is NaN; no cell is infinite."""

    name: str
    values: NDArray[np.float64]
    type: Literal["number"] = "number"

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return np.isnan(self.values)

    @cached_property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest value; NaN if there is none."""
        return float(np.fmin.reduce(self.values, initial=np.nan)), float(np.fmax.reduce(self.values, initial=np.nan))

    def take(self, rows: NDArray[np.intp]) -> "Numbers":
        return replace(self, values=self.values[rows])

    def as_labels(self) -> "Labels":
        """The same cells as levels, in numeric order."""
        distinct = np.unique(self.values[~self.missing])
        codes = np.where(self.missing, -1, np.searchsorted(distinct, self.values)).astype(np.int32)
        levels = [number_text(value) for value in distinct.tolist()]
        return Labels(self.name, codes, levels, label=self.label, value_labels=self.value_labels, repeats=self.repeats)


@dataclass(frozen=True, eq=False)
class Labels(ColumnMetadata):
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
    """Columns of one length, by name. `weight_column` is the one that the file declares as its weight."""

    def __init__(self, columns: Iterable[Column], weight_column: str | None = None) -> None:
        self.columns = {column.name: column for column in columns}
        self.weight_column = weight_column

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            raise self.no_such_column(name)
        return self.columns[name]

    def metadata(self, name: str) -> ColumnMetadata:
        """A column's label, value labels and repeated name. A stored table gives them without loading the cells."""
        return self[name]

    def no_such_column(self, name: str) -> Unusable:
        """The refusal of a name that no column has, or that several had in the file."""
        if numbered := [other for other in self.names if self.metadata(other).repeats == name]:
            detail = f"The file has several columns named {shown(name)}. Name one of them: {listed(numbered)}."
            return Unusable("repeated_column", detail)
        hint = suggestion(name, self.names) or f" It has {listed(self.names)}."
        return Unusable("unknown_column", f"The dataset has no column {shown(name)}.{hint}")


def number_text(value: float) -> str:
    """The shortest text that reads back as this number: `2`, not `2.0`."""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
