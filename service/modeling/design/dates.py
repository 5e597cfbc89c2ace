"""Dates as day numbers: whole days since 1970-01-01. A time of day is ignored."""

import re
from datetime import date, datetime, timedelta
from math import inf

from service.errors import Unusable, shown
from service.tables.table import Labels

EPOCH = date(1970, 1, 1)
ISO = "%Y-%m-%d"
FORMATS = (ISO, "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y", "%d%b%Y")
TIME_OF_DAY = re.compile(r"[T ,:]+[0-9]{1,2}:[0-9]{2}.*")
SEPARATORS = re.compile(r"[-/., ]+")


def day_number(text: str, form: str = ISO) -> float:
    """Infinity if the text is no date of that form."""
    day = SEPARATORS.sub("-", TIME_OF_DAY.sub("", text[:80].strip()))
    try:
        return float((datetime.strptime(day, form).date() - EPOCH).days)
    except ValueError:
        return inf


def iso_date(number: float) -> str:
    return (EPOCH + timedelta(days=number)).isoformat()


def day_numbers(column: Labels) -> list[float]:
    """Of each level, by the form that reads the most of them. Two such forms that disagree are refused."""
    some = column.levels[:: len(column.levels) // 2000 + 1]
    readings = {form: tuple(day_number(level, form) for level in some) for form in FORMATS}
    fewest_unread = min(reading.count(inf) for reading in readings.values())
    best = {reading: form for form, reading in readings.items() if reading.count(inf) == fewest_unread}
    if len(best) > 1:
        detail = f"The dates in {shown(column.name)} may have the day or the month first. Save them as 2024-01-31."
        raise Unusable("ambiguous_date", detail)
    (form,) = best.values()
    return [day_number(level, form) for level in column.levels]
