"""A short description of a column that singles out no patient's identifier, date or note."""

from typing import Literal, NotRequired, cast

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from service.settings import SMALLEST_GROUP
from service.tables.column_names import PERSONAL_NAME, words_of
from service.tables.table import Column, Labels

MOST_LEVELS = 30
LONGEST_LEVEL = 60
SMALLEST_RECORD_NUMBER = 1e6
QUOTING_KEYS = {"levels", "min", "quartiles", "max"}


class LevelCount(TypedDict):
    level: str
    count: int


class ColumnProfile(TypedDict):
    """Numbers have a range and quartiles; categories have levels; other columns have counts alone.

    `label` is the file's name for readers. `repeats` is the name in the file, if the column had to be numbered.
    """

    name: str
    type: Literal["number", "text", "date", "mixed"]
    n_missing: int
    label: NotRequired[str]
    repeats: NotRequired[str]
    min: NotRequired[float]
    quartiles: NotRequired[list[float]]
    max: NotRequired[float]
    n_levels: NotRequired[int]
    levels: NotRequired[list[LevelCount]]


def profile(column: Column) -> ColumnProfile:
    found = ColumnProfile(name=column.name, type=column.type, n_missing=int(np.count_nonzero(column.missing)))
    if column.label:
        found["label"] = column.label
    if column.repeats:
        found["repeats"] = column.repeats
    n_filled = len(column) - found["n_missing"]
    if isinstance(column, Labels):
        found["n_levels"] = len(column.levels)
        if _is_category(column, n_filled):
            counts = np.bincount(column.codes + 1)[1:].tolist()
            found["levels"] = [LevelCount(level=level, count=n) for level, n in zip(column.levels, counts, strict=True)]
    elif n_filled:
        # NaN is sorted last.
        found["min"], *found["quartiles"], found["max"] = _five_numbers(np.sort(column.values)[:n_filled])
    return without_identifiers(found)


def without_identifiers(column: ColumnProfile) -> ColumnProfile:
    """The profile without its levels or range, if these would be patients' ids, names or notes."""
    counts = [level["count"] for level in column.get("levels", ())]
    # Patients' names at three visits each repeat like categories, but are many and all rare.
    many_and_rare = len(counts) > SMALLEST_GROUP and max(counts) < SMALLEST_GROUP
    low, high = column.get("min", 0.0), column.get("max", 0.0)
    long_numbers = low >= SMALLEST_RECORD_NUMBER and low.is_integer() and high.is_integer()
    if many_and_rare or long_numbers or PERSONAL_NAME.search(words_of(column["name"])):
        return cast(ColumnProfile, {key: value for key, value in column.items() if key not in QUOTING_KEYS})
    return column


def describes_few(column: ColumnProfile, n_rows: int) -> bool:
    """Whether the profile gives a level, or a range, of fewer than `SMALLEST_GROUP`."""
    if "min" in column:
        return n_rows - column["n_missing"] < SMALLEST_GROUP
    return any(level["count"] < SMALLEST_GROUP for level in column.get("levels", ()))


def _five_numbers(ordered: NDArray[np.float64]) -> list[float]:
    """The minimum, quartiles and maximum, interpolated as R's `quantile` does. `np.quantile` is slower."""
    below, quarters = np.divmod((len(ordered) - 1) * np.arange(5), 4)
    share = quarters / 4
    numbers: list[float] = (ordered[below] * (1 - share) + ordered[below + (share > 0)] * share).tolist()
    return numbers


def _is_category(column: Labels, n_filled: int) -> bool:
    few = len(column.levels) <= min(MOST_LEVELS, n_filled // 2)
    return column.type != "date" and few and all(len(level) <= LONGEST_LEVEL for level in column.levels)
