"""Warnings: what only the user can judge."""

import numpy as np

from service.errors import shown
from service.schema import Schema
from service.stats.arrays import Floats
from service.tables.cells import to_number

MISSING_CODES = frozenset({-9999, -999, -99, -9, -1, 9, 77, 88, 98, 99, 777, 888, 998, 999, 8888, 9998, 9999, 99999})
MOST_CODES = 7


class Notice(Schema):
    code: str
    column: str | None = None
    detail: str


def number_notices(name: str, values: Floats) -> list[Notice]:
    """Signs that a numeric predictor's values are not measurements."""
    low, high, notices = float(values.min()), float(values.max()), []
    for extreme in sorted({low, high} & MISSING_CODES):
        rest = values[values != extreme]
        least, most = rest.min(), rest.max()
        if least < most and (max(extreme - most, least - extreme) > most - least or extreme < -1 < 0 <= least):
            detail = (
                f"{shown(name)} holds {extreme:g} among values from {least:g} to {most:g}. "
                "If that means missing, `recode` it to null."
            )
            notices.append(Notice(code="possible_missing_code", column=name, detail=detail))
    if low >= 0 and high < 10 and (values == np.rint(values)).all() and 2 < len(np.unique(values)) <= MOST_CODES:
        detail = f"{shown(name)} holds a few whole numbers, fitted as one slope. If they are codes, use `categorical`."
        notices.append(Notice(code="integer_codes", column=name, detail=detail))
    if high - low == len(values) - 1 and len(values) >= 20 and (np.diff(values) == 1).all():
        detail = f"{shown(name)} rises by 1 in each row. If it only counts the rows, leave it out of `predictors`."
        notices.append(Notice(code="possible_row_counter", column=name, detail=detail))
    return notices


def level_notices(name: str, levels: list[str]) -> list[Notice]:
    """For a column that the user did not call categorical."""
    if len(levels) < 3 or None in map(to_number, levels):
        return []
    detail = (
        f"{shown(name)} was fitted as {len(levels)} categories, since numbers with leading zeros are read as codes. "
        "If they are measurements, save them without the zeros."
    )
    return [Notice(code="numbers_as_levels", column=name, detail=detail)]


def dropped_notices(n_dropped: int, n_rows: int) -> list[Notice]:
    if n_dropped < 0.05 * (n_dropped + n_rows):
        return []
    detail = (
        f"{n_dropped} of {n_dropped + n_rows} rows were dropped for missing values, which can bias the result. "
        'A model trained with `missing: "impute"` keeps those that have an outcome.'
    )
    return [Notice(code="rows_dropped", detail=detail)]
