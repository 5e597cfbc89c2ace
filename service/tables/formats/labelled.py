"""SPSS and Stata files, whose codes may have labels."""

from pathlib import Path
from typing import Literal

import polars as pl

from service.settings import Limits
from service.tables.cells import to_number
from service.tables.formats.isolation import run_native
from service.tables.options import ReadAs, ReadOptions
from service.tables.series import Cells, series_of
from service.tables.sizes import BYTES_PER_CELL, check_shape


def read_labelled(path: Path, format: Literal["spss", "stata"], options: ReadOptions, limits: Limits) -> Cells:
    found = run_native(
        "labelled",
        limits,
        path=str(path),
        format=format,
        encoding=options.encoding,
        max_rows=limits.max_rows,
        max_columns=limits.max_columns,
        max_cells=limits.max_unpacked_bytes // BYTES_PER_CELL,
    )
    n_rows, n_columns = found["shape"]
    check_shape(n_rows, n_columns, limits)
    declared = {*options.missing_values, *map(to_number, options.missing_values)}
    columns = [
        _with_labels(values, dict(found["labels"].get(name, ())), declared) for name, values in found["columns"].items()
    ]
    return Cells(list(found["columns"]), columns, ReadAs(format=format))


def _with_labels(values: list[object], labels: dict[object, str], declared: set[str | float | None]) -> pl.Series:
    """Labels stand for the codes if most codes have one. A scale that is labelled only at its ends stays numbers."""
    codes = set(values) - declared - {None, ""} if labels else set()
    words = {code: labels[code] for code in codes & labels.keys() if labels[code].strip()}
    named = [label for label in words.values() if to_number(label) is None]
    is_scale = len(words) == 2 < len(codes)
    if is_scale or 2 * len(named) <= len(codes):
        return series_of(values)
    return series_of([words.get(value, value) for value in values])
