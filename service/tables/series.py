"""What a format hands over: named columns of either floats or text, not yet typed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from service.tables.numerals import marks_of
from service.tables.options import ReadAs
from service.tables.table import number_text


@dataclass(frozen=True)
class Cells:
    """`names` are as the file has them: some may be blank or repeated.

    `labels` and `value_labels` are by a column's position, from 0.
    """

    names: list[str]
    columns: list[pl.Series]
    read_as: ReadAs
    labels: dict[int, str] = field(default_factory=dict)
    value_labels: dict[int, "ValueLabels"] = field(default_factory=dict)
    weight_column: str | None = None


@dataclass(frozen=True)
class ValueLabels:
    """A column's labels by code, and whether they stand in its cells in place of the codes."""

    by_code: dict[str, str]
    replace_codes: bool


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


def from_single_precision(series: pl.Series) -> pl.Series:
    """The shortest decimals that give these 32-bit floats: 0.1, where a cast would give 0.10000000149."""
    return series.cast(pl.Float32).cast(pl.String).cast(pl.Float64)


def is_blank(series: pl.Series) -> pl.Series:
    return series.str.strip_chars().eq("").fill_null(True) if series.dtype == pl.String else series.is_null()


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return number_text(value) if isinstance(value, float) else "" if value is None else str(value)


def _exact_text(value: object) -> str:
    text = text_of(value)
    # A stored 1.234 is never a thousand and more, which a fourth decimal makes plain.
    return f"{text}0" if isinstance(value, float) and text[-4:-3] == "." and len(marks_of(text)) == 2 else text
