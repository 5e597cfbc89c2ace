"""Parquet."""

from pathlib import Path

import polars as pl

from service.errors import Unusable, shown
from service.settings import Limits
from service.tables.options import ReadAs
from service.tables.series import Cells, from_single_precision
from service.tables.sizes import check_shape, check_unpacked


def read_parquet(path: Path, limits: Limits) -> Cells:
    file = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = file.collect_schema()
    check_shape(file.select(pl.len()).collect().item(), len(schema), limits)
    for name, dtype in schema.items():
        if dtype.is_nested():
            raise Unusable("not_a_table", f"Column {shown(name)} holds lists or structures. Flatten or remove it.")
    columns, text_bytes = [], 0
    for series in file.collect():
        columns.append(_plain(series))
        if columns[-1].dtype == pl.String:
            # A long text is stored once, however many rows repeat it.
            text_bytes += int(columns[-1].str.len_bytes().cast(pl.Int64).sum())
            check_unpacked(text_bytes, limits)
    # pandas saves an index that has no name under this one.
    names = ["row_id" if name == "__index_level_0__" else name for name in schema]
    return Cells(names, columns, ReadAs(format="parquet"))


def _plain(series: pl.Series) -> pl.Series:
    if series.dtype == pl.Duration:
        return series.dt.to_string("iso")
    if series.dtype == pl.Float32:
        return from_single_precision(series)
    if series.dtype.is_numeric():
        floats = series.cast(pl.Float64)
        if series.dtype.is_float() or not (floats.abs() >= 2**53).any():
            return floats
    return series.cast(pl.String)
