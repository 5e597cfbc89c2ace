"""Questions that a predictor's relation to the outcome raises: codes fitted as a slope, and a copy of the outcome."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from service.errors import shown
from service.modeling.data.questions.review import TrainingReview, answer, as_is
from service.questions import Question
from service.stats.arrays import Floats, Ints
from service.stats.trend import departs_from_trend
from service.tables.column_names import words_of
from service.tables.table import Labels, Numbers

NAMES_A_GROUP = re.compile(
    r"\b(site|cent(er|re|ro)|zentrum|hospital|clinic|klinik|ward|region|country|county|district|race|ethnic\w*|type"
    r"|marital|occupation|religion|surgeon|department|inst|institution|histology|diagnosis|blood group|arm)"
    r"( (id|code|no|nr|num|number|status|cat|category|group))?$|^(type|site|cause|mode) of "
)
NAMES_AN_AMOUNT = re.compile(
    r"^(n|num|number|prior|previous) |\bage\b|educ|exper|year|month|week|day|night|hour|time|wait|count\b|visits|size"
    r"|height|score|scale|severity"
)
MOST_CODES = 30
LARGEST_CODE = 999
FIRST_ROWS = 1000
MOST_ROWS = 50_000


def codes_as_slope(review: TrainingReview) -> Iterator[Question]:
    recipe, some = review.recipe, np.arange(0, review.columns.n_rows, review.columns.n_rows // MOST_ROWS + 1)
    known = some[~np.isnan(review.status[some])]
    for name in review.candidates.names:
        column = review.doubtful.get(name)
        is_measure = name in recipe.splines or name in recipe.units or name in recipe.ranges
        if not isinstance(column, Numbers) or is_measure or not _may_be_codes(column):
            continue
        rows = known[~column.missing[known]]
        codes = column.values[rows].astype(np.intp)
        weights = np.ones(len(codes)) if review.counts is None else review.counts[rows]
        totals, events = np.bincount(codes, weights), np.bincount(codes, weights * (review.status[rows] == 1))
        held = np.flatnonzero(totals)
        if not 3 <= len(held) <= MOST_CODES or (codes != column.values[rows]).any():
            continue
        words = words_of(name)
        if NAMES_AN_AMOUNT.search(words) or _is_count(totals):
            continue
        if NAMES_A_GROUP.search(words):
            sign = "Its name suggests codes"
        elif _is_numbering(held) and departs_from_trend(*np.array([held, events[held], totals[held]], float)):
            sign = "The risk jumps about from one to the next, as it does for codes"
        else:
            continue
        yield Question(
            code="codes_as_slope",
            column=name,
            detail=f"{shown(name)} holds {len(held)} whole numbers, which would be fitted as one slope. {sign}.",
            answers=[answer("They are codes of categories", categorical=[name]), as_is("They are amounts", name)],
        )


def leaks(review: TrainingReview) -> Iterator[Question]:
    """Only a column that was taken by default can be a copy of the outcome by oversight."""
    if review.recipe.predictors is not None:
        return
    for name in (name for name in review.candidates.names if name not in review.recipe.named_as_is):
        column = review.columns[name]
        values = column.values if isinstance(column, Numbers) else np.where(column.missing, np.nan, column.codes)
        is_categorical, first = isinstance(column, Labels), slice(FIRST_ROWS)
        # The first rows nearly always settle it, unless they hold one outcome only.
        may_separate = _separates(values[first], review.status[first], is_categorical) is not False
        if may_separate and _separates(values, review.status, is_categorical):
            detail = (
                f"{shown(name)} alone separates the outcome completely, so it may be a copy or a result of it. "
                "Name the `predictors`, with or without it."
            )
            keeping = answer("It is known beforehand: keep it", predictors=review.candidates.names)
            keeping = keeping if review.recipe.as_is is True else as_is(keeping["label"], name)
            yield Question(
                code="possible_leak", column=name, detail=detail, answers=[*review.leaving_out(name), keeping]
            )


def _may_be_codes(column: Numbers) -> bool:
    low, high = column.range
    if not (0 <= low <= high - 2 and high <= LARGEST_CODE):
        return False
    first = np.unique(column.values[:FIRST_ROWS][~column.missing[:FIRST_ROWS]])
    return len(first) <= MOST_CODES and not (first % 1).any()


def _is_numbering(held: Ints) -> bool:
    """Whether the values run like 1, 2, 3 or 10, 20, 30 or 101, 102, 103, with few left out."""
    numbers = held // 10 if not (held % 10).any() else held - held[0] // 100 * 100
    return bool(numbers[0] <= 1 and numbers[-1] < 1.5 * len(held))


def _is_count(totals: NDArray[np.number]) -> bool:
    """Whether 0 is the commonest value and each next one is rarer by half or more, into a long tail."""
    return len(totals) > 5 and bool((totals[1:4] <= totals[:3] / 2).all()) and totals[0] > 0


def _separates(values: Floats, status: Floats, categorical: bool) -> bool | None:
    """Whether this one predictor tells every row's outcome. None if the rows hold one outcome only."""
    present = ~np.isnan(values + status)
    events, others = values[present & (status == 1)], values[present & (status != 1)]
    if not (len(events) and len(others)):
        return None
    if categorical:
        return not np.isin(events, others).any()
    return bool(events.min() > others.max() or events.max() < others.min())
