"""The work that one call may do."""

from collections.abc import Callable

from service.errors import Unusable
from service.settings import Limits


class Work:
    """Counts estimated seconds, so that a call past the limit is refused before it starts, and reports progress."""

    def __init__(self, limits: Limits, progress: Callable[[float], None] = lambda _: None) -> None:
        self.limits, self._progress = limits, progress
        self._reserved = self._done = self._reported = 0.0

    def reserve(self, seconds: float, remedy: str) -> None:
        self._reserved += seconds
        if self._reserved > self.limits.max_work_seconds:
            detail = (
                f"This would take about {self._reserved:,.0f} seconds of computing; "
                f"the limit is {self.limits.max_work_seconds:g}. {remedy}"
            )
            raise Unusable("too_much_work", detail)

    def finish(self, seconds: float) -> None:
        self._done += seconds
        share = min(self._done / self._reserved, 0.99) if self._reserved else 0
        if share > self._reported + 0.01:
            self._reported = share
            self._progress(share)
