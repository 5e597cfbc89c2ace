"""What a format hands over: named columns of either floats or text, not yet typed."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from service.tables.numerals import marks_of
from service.tables.options import ReadAs
from service.tables.table import number_text


@dataclass(frozen=True)
class Cells:
    """`names` are as the file has them: some may be blank or repeated."""

    names: list[str]
    columns: list[pl.Series]
    read_as: ReadAs


def series_of(values: Sequence[object]) -> pl.Series:
    """A column of JSON values, each of which keeps its meaning whatever its neighbours are."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if kinds <= {int, float}:
        series = pl.Series(values, dtype=pl.Float64, strict=False)
        if int not in kinds or not (series.abs() >= 2**53).any():
            return series
    return pl.Series([None if value is None else _exact_text(value) for value in values], dtype=pl.String)


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return number_text(value) if isinstance(value, float) else "" if value is None else str(value)


def _exact_text(value: object) -> str:
    text = text_of(value)
    # A stored 1.234 is never a thousand and more, which a fourth decimal makes plain.
    return f"{text}0" if isinstance(value, float) and text[-4:-3] == "." and len(marks_of(text)) == 2 else text
