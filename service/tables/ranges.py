"""Restore ranges such as `5-9`, which Excel takes for dates as they are typed."""

import re
from itertools import pairwise, product
from typing import NamedTuple

MOST_LEVELS = 20
MOST_DATES = 6
MONTHS = ["jan", "feb", "m[aä]?r", "apr", "ma[iy]", "jun", "jul", "aug", "sep", "o[ck]t", "nov", "de[cz]"]
RANGE = re.compile(r"([0-9]{1,3}) ?[-–] ?([0-9]{1,3})")
YEAR_FIRST = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([T ]00:00[:0.]*)?")
YEAR_LAST = re.compile(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})")
WITH_MONTH_NAME = re.compile(r"(?:([0-9]{1,2})[-. ]+)?([a-zä]{3,9})\.?(?:[- ]([0-9]{4}|[0-9]{1,2}))?", re.IGNORECASE)


class IntegerRange(NamedTuple):
    """`year` is the one that Excel added, which is the year in which the range was typed."""

    low: int
    high: int
    year: int | None = None


def restored_ranges(levels: list[str]) -> list[str] | None:
    """The levels with each date as the range that it was, or None if the dates are not ranges.

    True dates would hardly give three or more ranges that follow one another without overlap.
    """
    if len(levels) > MOST_LEVELS:
        return None
    dates = {level: readings for level in levels if (readings := _ranges_behind(level))}
    typed = [IntegerRange(int(found[1]), int(found[2])) for found in map(RANGE.fullmatch, levels) if found]
    if not 0 < len(dates) <= MOST_DATES or len(dates) + len(typed) < 3:
        return None
    for ranges in product(*dates.values()):
        if _form_a_scale([*ranges, *typed]):
            restored = {date: f"{low}-{high}" for date, (low, high, _) in zip(dates, ranges, strict=True)}
            return [restored.get(level, level) for level in levels]
    return None


def _ranges_behind(level: str) -> list[IntegerRange]:
    """Each range that Excel could have turned into this cell. `10-14` becomes 14 October, or October 2014."""
    if found := YEAR_FIRST.fullmatch(level):
        return _ranges_of_date(int(found[2]), int(found[3]), int(found[1]))
    if found := YEAR_LAST.fullmatch(level):
        return _ranges_of_date(*map(int, found.groups()))
    if not (found := WITH_MONTH_NAME.fullmatch(level)):
        return []
    month = next((number for number, name in enumerate(MONTHS, 1) if re.match(name, found[2].lower())), None)
    numbers = [int(number) for number in (found[1], found[3]) if number]
    if month is None or not numbers:
        return []
    if len(numbers) == 2:
        return _ranges_of_date(month, *numbers)
    low, high = sorted([month, numbers[0] % 100])
    return [IntegerRange(low, high)]


def _ranges_of_date(first: int, second: int, year: int) -> list[IntegerRange]:
    """From a date's day and month, in either order, and its year."""
    low, high = sorted([first, second])
    return (
        [IntegerRange(low, high, year), IntegerRange(high, year % 100)] if low == 1 else [IntegerRange(low, high, year)]
    )


def _form_a_scale(ranges: list[IntegerRange]) -> bool:
    if any(each.low >= each.high for each in ranges) or len({each.year for each in ranges} - {None}) > 1:
        return False
    gaps = [upper.low - lower.high for lower, upper in pairwise(sorted(ranges, key=lambda each: each.low))]
    n_adjacent = sum(gap <= 1 for gap in gaps)
    return min(gaps) >= 0 and 2 * n_adjacent > len(gaps)
