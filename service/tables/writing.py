"""Write columns as CSV that is safe to open in a spreadsheet."""

import codecs
import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from service.tables.cells import NUMBER

if TYPE_CHECKING:
    import polars as pl

# A spreadsheet with European settings starts a new cell at each semicolon, quoted or not.
FORMULA = r"(^|;)(\s*[=+\-@]|[\t\r])"


def to_csv(columns: Mapping[str, Sequence[object] | NDArray[Any]]) -> bytes:
    """None and NaN are empty cells, and text that would run as a formula gets an apostrophe before it."""
    import polars as pl

    header = pl.DataFrame([[name] for name in _inert(pl.Series(list(columns), dtype=pl.String))], orient="col")
    body = pl.DataFrame({str(place): _cells(values) for place, values in enumerate(columns.values())})
    content = io.BytesIO()
    for part in (header, body):
        part.write_csv(content, include_header=False, line_terminator="\r\n")
    # Without a BOM Excel takes UTF-8 for Windows-1252, but programs stumble over one, so ASCII has none.
    return content.getvalue() if content.getvalue().isascii() else codecs.BOM_UTF8 + content.getvalue()


def _cells(values: Sequence[object] | NDArray[Any]) -> "pl.Series":
    import polars as pl

    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    if not isinstance(values, np.ndarray) and len(set(map(type, values)) - {type(None)}) > 1:
        values = [None if value is None or value != value else str(value) for value in values]
    series = pl.Series(values)
    if series.dtype.is_float():
        return series.fill_nan(None)
    return _inert(series) if series.dtype == pl.String else series


def _inert(text: "pl.Series") -> "pl.Series":
    is_number = text.str.contains(f"^{NUMBER.pattern}$").fill_null(True)
    return text.zip_with(is_number, text.str.replace_all(FORMULA, "${1}'${2}"))
