"""A limit on the time that reading patients may take on the event loop.

Numbers and known levels are read in bulk. Anything else is read cell by cell, at a cost that cannot be told in advance:
a unit that is new takes milliseconds. The caller catches `OutOfTime` and starts again where it holds nobody up.
"""

from math import inf
from time import perf_counter, thread_time


class OutOfTime(Exception):
    pass


class Deadline:
    """So many seconds from the first check, of the thread's own computing, so a busy machine does not use them up."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ends: tuple[float, float] | None = None

    def check(self, ahead: float = 0) -> None:
        """`ahead` is the seconds that the next step is expected to take."""
        self._ends = self._ends or (perf_counter() + self._seconds, thread_time() + self._seconds)
        by_clock, by_computing = self._ends
        # The clock is the cheaper to read, and never the later to run out.
        if perf_counter() + ahead > by_clock and thread_time() + ahead > by_computing:
            raise OutOfTime


NO_DEADLINE = Deadline(inf)
