"""A limit on the time that reading patients may take on the event loop.

Numbers and known levels are read in bulk. Anything else is read cell by cell, at a cost that cannot be told in advance:
a unit that is new takes milliseconds. The caller catches `OutOfTime` and starts again where it holds nobody up.
"""

from math import inf
from time import perf_counter, thread_time


class OutOfTime(Exception):
    pass


class Deadline:
    """Counts the thread's own computing, so that a busy machine does not use it up."""

    def __init__(self, seconds: float) -> None:
        self._by_clock, self._by_computing = perf_counter() + seconds, thread_time() + seconds

    def check(self, ahead: float = 0) -> None:
        """`ahead` is the seconds that the next step is expected to take."""
        # The clock is the cheaper to read, and never the later to run out.
        if perf_counter() + ahead > self._by_clock and thread_time() + ahead > self._by_computing:
            raise OutOfTime


NO_DEADLINE = Deadline(inf)
