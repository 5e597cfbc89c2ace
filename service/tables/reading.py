"""Read a file into a typed table."""

from pathlib import Path

import numpy as np
import polars as pl

from service.errors import Unusable
from service.settings import Limits
from service.tables.cells import typed_column
from service.tables.options import ReadAs, ReadOptions
from service.tables.table import Table


def read_table(path: Path, options: ReadOptions, limits: Limits) -> tuple[Table, ReadAs]:
    try:
        frame = pl.read_csv(path, infer_schema=False, separator=options.delimiter or ",")
    except pl.exceptions.PolarsError as error:
        raise Unusable("unreadable_file", "The file is empty or is not a table.") from error
    columns = []
    for series in frame:
        cells = series.drop_nulls().unique(maintain_order=True)
        codes = series.cast(pl.Enum(cells)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        columns.append(typed_column(series.name, codes.astype(np.int32), cells.to_list()))
    return Table(columns), ReadAs(format="delimited", delimiter=options.delimiter or ",")
