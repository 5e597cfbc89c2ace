"""The row of sums or means that a spreadsheet often has below its patients."""

import re

import numpy as np
import polars as pl

from service.tables.numerals import read_numerals

TITLE = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average|mittelwert):?", re.IGNORECASE)


def ends_in_total(columns: list[pl.Series]) -> bool:
    """Only if the row says so, and some column's figures bear it out."""
    first = next((cell for series in columns if (cell := series[-1]) is not None and str(cell).strip()), "")
    return len(columns[0]) > 3 and bool(TITLE.fullmatch(str(first).strip())) and any(map(_adds_up, columns))


def _adds_up(series: pl.Series) -> bool:
    values = read_numerals(series.str.strip_chars()).values if series.dtype == pl.String else series.to_numpy()
    last, above = values[-1], values[:-1][np.isfinite(values[:-1])]
    if not len(above) or last in above:
        return False
    return bool(np.isclose(last, [above.sum(), above.mean()], rtol=5e-3, atol=0).any())
