"""Numbers as people write them: with a decimal point or comma, thousands in groups, and perhaps a percent sign."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.tables.cells import NARROW
from service.tables.options import Decimal

GAPS = "'’ \u00a0\u2009\u202f"
OTHER: dict[Decimal, Decimal] = {".": ",", ",": "."}


def _pattern(mark: Decimal) -> str:
    plain = f"([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}(([{OTHER[mark]}][0-9]{{3}})+|([{GAPS}][0-9]{{3}})+)([{mark}][0-9]*)?"
    return f"^[+−-]?({plain}|{grouped})([{GAPS}]?%)?$"


WRITTEN_WITH = {mark: re.compile(_pattern(mark)) for mark in OTHER}


def marks_of(cell: str) -> list[Decimal]:
    """The decimal marks under which a cell is a number: both for `12` and `1.234`, none for a word."""
    return [mark for mark, pattern in WRITTEN_WITH.items() if pattern.match(cell.translate(NARROW))]


@dataclass(frozen=True, eq=False)
class Numerals:
    """A column read as numbers, with NaN for any other cell.

    `marks` are the decimal marks that some cell proves. `doubtful` are the rows, such as `1.234`, whose value depends
    on the mark: `values` has their reading with a point, and `with_comma` the other.
    """

    values: NDArray[np.float64]
    marks: frozenset[Decimal] = frozenset()
    doubtful: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    with_comma: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))


def read_numerals(text: pl.Series) -> Numerals:
    """Read stripped cells."""
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.replace_many({chr(wide): chr(narrow) for wide, narrow in NARROW.items()})
    values = _floats(text)
    if np.isnan(values).sum() == text.null_count() and not text.str.contains(".", literal=True).any():
        return Numerals(values)
    fits = {mark: matches(text, pattern.pattern) for mark, pattern in WRITTEN_WITH.items()}
    marks = frozenset(mark for mark in OTHER if (fits[mark] & ~fits[OTHER[mark]]).any())
    for mark, rows in fits.items():
        unread = np.flatnonzero(rows & np.isnan(values))
        if len(unread):
            values[unread] = _parse(text.gather(unread), mark)
    both = np.flatnonzero(fits["."] & fits[","])
    with_comma = _parse(text.gather(both), ",") if len(both) else np.empty(0)
    differ = np.isfinite(with_comma) & (with_comma != values[both])
    return Numerals(values, marks, both[differ], with_comma[differ])


def matches(text: pl.Series, pattern: str) -> NDArray[np.bool_]:
    return text.str.contains(pattern).fill_null(False).to_numpy()


def _parse(text: pl.Series, mark: Decimal) -> NDArray[np.float64]:
    plain = {"−": "-", mark: ".", OTHER[mark]: "", **dict.fromkeys(GAPS + "%", "")}
    return _floats(text.str.replace_many(plain))


def _floats(text: pl.Series) -> NDArray[np.float64]:
    values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
    values[np.isinf(values)] = np.nan
    return values
