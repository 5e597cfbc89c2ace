"""FHIR's dates and times, which may be as vague as a year."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Self

from service.errors import Unusable, shown
from service.fhir.elements import Element, text

PARTIAL_DATE = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")
DATE_AND_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T.+")


@dataclass(frozen=True)
class Moment:
    """A FHIR date or time. `2020-03` is any day from `first` to `last`; days are those of the writer's own zone."""

    written: str
    first: date
    last: date
    instant: datetime | None

    @classmethod
    def read(cls, written: str) -> Self | None:
        try:
            if parts := PARTIAL_DATE.fullmatch(written):
                year, month, day = (int(part or 0) for part in parts.groups())
                first = date(year, month or 1, day or 1)
                return cls(written, first, first if day else _last_day(year, month or 12), None)
            if DATE_AND_TIME.fullmatch(written):
                instant = datetime.fromisoformat(written)
                return cls(written, instant.date(), instant.date(), instant if instant.tzinfo else None)
        except ValueError:
            pass
        return None

    @classmethod
    def of(cls, node: Element, *paths: list[str]) -> Self | None:
        """The first of these elements that is given."""
        return cls.read(next(filter(None, (text(node, *path) for path in paths)), ""))

    @property
    def day(self) -> str:
        return self.written[:10]

    @property
    def order(self) -> float:
        """A key to sort by. Only `precedes` is certain."""
        return (self.instant or datetime.combine(self.first, time.min, UTC)).timestamp()

    def days_before(self, as_of: "Moment") -> tuple[int, int]:
        """The fewest and the most days by which it may precede `as_of`."""
        return (as_of.last - self.last).days, (as_of.last - self.first).days

    def precedes(self, other: "Moment") -> bool:
        """For certain: a day does not precede a time on that day, nor that time the day."""
        return self.instant < other.instant if self.instant and other.instant else self.last < other.first

    def may_follow(self, other: "Moment") -> bool:
        return self.instant > other.instant if self.instant and other.instant else self.last > other.last


def read_as_of(written: str | None) -> Moment:
    """A whole day, a moment with its zone, or by default now."""
    # In a query string, an offset's unescaped plus arrives as a space.
    moment = Moment.read(datetime.now().astimezone().isoformat() if written is None else written.replace(" ", "+"))
    if moment is None or not (moment.instant or len(moment.written) == len("2024-03-01")):
        detail = f"`as_of` is {shown(written)}. Give a day, 2024-03-01, or a time with its zone, 2024-03-01T09:30:00Z."
        raise Unusable("invalid_as_of", detail)
    return moment


def _last_day(year: int, month: int) -> date:
    return date(year, 12, 31) if month == 12 else date.fromordinal(date(year, month + 1, 1).toordinal() - 1)
