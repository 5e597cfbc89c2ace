"""A column that is not all numbers, as its distinct levels."""

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.tables.cells import level_key
from service.tables.numerals import matches
from service.tables.ranges import restored_ranges
from service.tables.table import Labels, number_text

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY = "|".join(
    [
        r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
        r"(19|20)[0-9]{2}-(0[1-9]|1[0-2])",
        r"[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?([0-9]{2}|[0-9]{4})",
        rf"[0-9]{{1,2}}[-/. ]*{_MONTH}[-/, ]*[0-9]{{2,4}}",
        rf"{_MONTH}[- ]([0-9]{{1,2}},? )?[0-9]{{2,4}}",
    ]
)
# `1:40` alone is a titre as often as a time.
_TIME = r"[0-9]{2}:[0-5][0-9]|[0-9]{1,2}:[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?( ?[ap]m)?| ?[ap]m)"
DATE = rf"(?i)^(({_DAY})([T ,:]+[0-9]{{1,2}}:[0-9]{{2}}.{{0,30}})?|{_TIME})$"

# A measurement with its unit, bound or sign, such as `72 kg`, `<0.5` or `2.4-`. A handful of these are categories.
_DIGITS = "[0-9][0-9.,]*"
QUANTITY = rf"^([<>≤≥$€£]=? ?-?{_DIGITS}|\({_DIGITS}\)|-?{_DIGITS}( ?[%‰$€£°]| \pL|[kcm]?[gml]$|-$)\S{{0,8}})$"
MOST_QUANTITY_LEVELS = 12
PERCENT_BAND = rf"^([<>≤≥]=? ?{_DIGITS} ?%|{_DIGITS} ?%? ?(-|–|to) ?{_DIGITS} ?%|{_DIGITS} ?% ?\+)$"


def labels_of(name: str, text: pl.Series, values: NDArray[np.float64] | None, n_rows: NDArray[np.intp]) -> Labels:
    """Merge the spellings of each level. `values` is the text read as numbers, or None for identifiers."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    codes = _codes(text, distinct)
    counts = np.bincount(codes + 1, n_rows, len(distinct) + 1)[1:].astype(np.intp)
    numbers = np.full(len(distinct) + 1, np.nan)
    if values is not None:
        numbers[codes] = values
    kind = _kind(distinct, counts, ~np.isnan(numbers[:-1]))

    cells: list[str] = distinct.to_list()
    if kind != "mixed" and counts.sum() >= 2 * len(cells) and (ranges := restored_ranges(cells)):
        cells, kind = ranges, "text"
    if kind == "mixed":
        # Later steps find the cell at fault with `to_number`, which knows only decimal points.
        for code in np.flatnonzero(~np.isnan(numbers[:-1])).tolist():
            cells[code] = number_text(float(numbers[code]))
    keys = list(map(level_key, cells))
    if len(set(keys)) == len(keys):
        return Labels(name, codes, cells, kind)
    level_of = {key: level for level, key in enumerate(dict.fromkeys(keys))}
    commonest_last = np.argsort(-counts, kind="stable")[::-1].tolist()
    spelling = {keys[code]: cells[code] for code in commonest_last}
    merged = np.array([*(level_of[key] for key in keys), -1], dtype=np.int32)
    return Labels(name, merged[codes], [spelling[key] for key in level_of], kind)


def _codes(text: pl.Series, distinct: pl.Series) -> NDArray[np.int32]:
    if len(distinct) == len(text):
        return np.arange(len(text), dtype=np.int32)
    return text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _kind(
    distinct: pl.Series, counts: NDArray[np.intp], is_number: NDArray[np.bool_]
) -> Literal["text", "date", "mixed"]:
    # Bands of percent may have a single value at either end, as stenosis has: 0%, 1-49%, 50-99%, 100%.
    are_bands = matches(distinct, PERCENT_BAND)
    if are_bands.any() and (are_bands | is_number).all() and is_number.sum() <= max(2, are_bands.sum()):
        return "text"
    if is_number.mean() > 0.5 or counts[is_number].sum() > counts.sum() / 2:
        return "mixed"
    if matches(distinct, DATE).mean() > 0.5:
        return "date"
    measured = len(distinct) > MOST_QUANTITY_LEVELS and (is_number | matches(distinct, QUANTITY)).mean() > 0.5
    return "mixed" if measured else "text"
