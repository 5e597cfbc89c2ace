"""Tell ids and codes, whose digits are text, from measurements that were padded with zeros."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.tables.column_names import CODE_NAME, MEASUREMENT_NAME, PERSONAL_NAME, words_of
from service.tables.numerals import matches

# Clinical measurements in whole numbers stay below 10,000, and postal codes and record numbers are longer.
WIDEST_MEASUREMENT = 4
# Fewer values than this, all of them small, are a list of categories: 01, 02, 03.
FEWEST_VALUES = 10
SMALL = 20


def keeps_its_digits(name: str, text: pl.Series, values: NDArray[np.float64], counts: NDArray[np.intp]) -> bool:
    """Whether these whole numbers must stay text, since a float would lose digits or the leading zeros of a code.

    `values` is the text read as numbers, and `counts` the number of rows that have each cell.
    """
    if (values >= 2**53).any():
        return True
    padded = matches(text, "^0[0-9]+$")
    if not padded.any():
        return False
    is_number, widths = ~np.isnan(values), text.str.len_chars().fill_null(0).to_numpy()
    width = widths[padded].max()
    words = words_of(name)
    # One program padded a measurement, so all its values have one width. `07` beside `007` or `7` are ids.
    if width > WIDEST_MEASUREMENT or (widths[is_number] < width).any() or PERSONAL_NAME.search(words):
        return True
    distinct = np.unique(values[is_number])
    if CODE_NAME.search(words) or (len(distinct) < FEWEST_VALUES and distinct[-1] < SMALL):
        return True
    return not (MEASUREMENT_NAME.search(words) or _spread_like_a_measurement(distinct, int(counts[is_number].sum())))


def _spread_like_a_measurement(distinct: NDArray[np.float64], n_rows: int) -> bool:
    """Measurements repeat and fill their range. Ids all differ, and codes count from 1 or lie far apart."""
    if len(distinct) < FEWEST_VALUES or len(distinct) > 0.98 * n_rows:
        return False
    counts_from_one = distinct[0] == 1 and distinct[-1] <= 1.1 * len(distinct)
    step = max(1, np.gcd.reduce(np.diff(distinct).astype(np.int64)))
    n_possible = (distinct[-1] - distinct[0]) / step + 1
    return not counts_from_one and len(distinct) >= min(n_possible, n_rows) / 4
