"""Give each column a name of its own."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import count

import polars as pl

from service.tables.series import is_blank


@dataclass(frozen=True)
class UniqueName:
    """`repeats` is the name in the file, if other columns have it too."""

    name: str
    repeats: str | None = None


def column_names(header: list[str], columns: list[pl.Series]) -> dict[int, UniqueName]:
    """The names by position from 0. A column with neither a name nor a value is left out."""
    names = {}
    for position, (cell, series) in enumerate(zip(header, columns, strict=True)):
        if name := tidy(cell):
            names[position] = name
        elif not is_blank(series).all():
            # R and pandas save their row labels under an empty name, and those must not become a predictor.
            is_index = position == 0 and series.n_unique() == len(series)
            names[position] = "row_id" if is_index else f"x{position + 1}"
    return _numbered(names)


def tidy(cell: str) -> str:
    """The cell on one line, without characters that cannot be seen or stored."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").replace("\ufeff", "").split())


def _numbered(names: dict[int, str]) -> dict[int, UniqueName]:
    """Two columns `dose` become `dose_1` and `dose_2`. A number that would give another column's name is passed."""
    uses = Counter(names.values())
    numbers = {name: count(1) for name in uses}
    numbered = {}
    for position, name in names.items():
        if uses[name] == 1:
            numbered[position] = UniqueName(name)
        else:
            candidates = (f"{name}_{number}" for number in numbers[name])
            numbered[position] = UniqueName(next(free for free in candidates if free not in uses), repeats=name)
    return numbered
