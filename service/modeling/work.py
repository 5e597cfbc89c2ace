"""The work that one call may do."""

from collections.abc import Callable
from time import process_time

from service.errors import Unusable
from service.settings import Limits

OVERRUN = 3
"""Fits that barely converge can cost far more than their estimate. At this many times the limit, the call stops."""


class Work:
    """Counts estimated seconds, so that a call past the limit is refused before it starts, and reports progress."""

    def __init__(self, limits: Limits, progress: Callable[[float], None] = lambda _: None) -> None:
        self.limits, self._progress = limits, progress
        self._reserved = self._done = self._reported = 0.0
        self._deadline = process_time() + OVERRUN * limits.max_work_seconds

    def allows(self, seconds: float) -> bool:
        """Whether this much more would stay within the limit."""
        return self._reserved + seconds <= self.limits.max_work_seconds

    def check(self, seconds: float, remedy: str) -> None:
        """Refuse the call if this much more would pass the limit."""
        if not self.allows(seconds):
            detail = (
                f"This would take about {self._reserved + seconds:,.0f} seconds of computing; "
                f"the limit is {self.limits.max_work_seconds:g}. {remedy}"
            )
            raise Unusable("too_much_work", detail)

    def reserve(self, seconds: float, remedy: str) -> None:
        """Count work that is about to start, or refuse it."""
        self.check(seconds, remedy)
        self._reserved += seconds

    def finish(self, seconds: float) -> None:
        """Count reserved work as done, and report progress in steps of 1%."""
        if process_time() > self._deadline:
            detail = (
                f"This was stopped after {OVERRUN * self.limits.max_work_seconds:g} seconds of computing. Look for "
                "extreme values, or use fewer knots, no `select`, or fewer folds or replicates."
            )
            raise Unusable("too_much_work", detail)
        self._done += seconds
        share = min(self._done / self._reserved, 0.99) if self._reserved else 0
        if share > self._reported + 0.01:
            self._reported = share
            self._progress(share)
