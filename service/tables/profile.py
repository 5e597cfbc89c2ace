"""A short description of a column that singles out no patient's identifier, date or note."""

from typing import Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from service.tables.table import Column, Labels, Numbers

MOST_LEVELS = 30
LONGEST_LEVEL = 60


class LevelCount(TypedDict):
    level: str
    count: int


class ColumnProfile(TypedDict):
    """Numbers have a range and quartiles; categories have levels; other columns have counts alone."""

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
    found = ColumnProfile(name=column.name, type=column.type, n_missing=int(column.missing.sum()))
    if column.label:
        found["label"] = column.label
    if column.repeats:
        found["repeats"] = column.repeats
    if isinstance(column, Numbers):
        values = np.sort(column.values)[: len(column) - found["n_missing"]]
        if len(values):
            below, share = np.divmod((len(values) - 1) * np.arange(5), 4)
            low, *quartiles, high = (
                values[below] * (1 - share / 4) + values[below + (share > 0)] * (share / 4)
            ).tolist()
            found.update({"min": low, "quartiles": quartiles, "max": high})
        return found
    found["n_levels"] = len(column.levels)
    if _is_category(column):
        counts = np.bincount(column.codes + 1)[1:].tolist()
        found["levels"] = [LevelCount(level=level, count=n) for level, n in zip(column.levels, counts, strict=True)]
    return found


def _is_category(column: Labels) -> bool:
    few = len(column.levels) <= min(MOST_LEVELS, int((~column.missing).sum()) // 2)
    return column.type != "date" and few and all(len(level) <= LONGEST_LEVEL for level in column.levels)
