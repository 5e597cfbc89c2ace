"""Commit the predictions of concurrent calls together, as waiting for the disk costs the same for one as for many."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from service.errors import Conflict, Unavailable
from service.store.database import Database
from service.store.new_predictions import NewPredictions, save_calls

WaitingCall = tuple[NewPredictions, asyncio.Future[bool]]

MOST_CALLS_PER_COMMIT = 500
MOST_WAITING_PATIENTS = 20_000
"""Bounds the memory of the calls that pile up while the database is locked."""


class Recorder:
    """Calls that arrive while one transaction is being written share the next. It has a thread of its own."""

    def __init__(self, database: Database) -> None:
        self._database, self._thread = database, ThreadPoolExecutor(1)
        self._waiting: deque[WaitingCall] = deque()
        self._n_patients = 0
        self._writing: asyncio.Task[None] | None = None

    async def save(self, new: NewPredictions) -> bool:
        """Returns once they are on disk. False means that an earlier call had the same retry key."""
        if self._n_patients > MOST_WAITING_PATIENTS:
            raise Unavailable("busy", "Too many predictions are waiting to be stored. Try again shortly.")
        saved: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((new, saved))
        self._writing = self._writing or asyncio.create_task(self._drain())
        self._n_patients += len(new.subjects)
        try:
            return await saved
        finally:
            self._n_patients -= len(new.subjects)

    async def _drain(self) -> None:
        while n_calls := min(len(self._waiting), MOST_CALLS_PER_COMMIT):
            await self._write([self._waiting.popleft() for _ in range(n_calls)])
        self._writing = None

    async def _write(self, group: list[WaitingCall]) -> None:
        calls = [new for new, _ in group]
        try:
            are_new = await asyncio.wrap_future(self._thread.submit(save_calls, self._database, calls))
        except Exception as error:
            for new, saved in group:
                # One call's model was deleted, or another server took its retry key. The others must not suffer.
                if len(group) > 1 and isinstance(error, Conflict):
                    await self._write([(new, saved)])
                elif not saved.cancelled():
                    saved.set_exception(error)
        else:
            for (_, saved), is_new in zip(group, are_new, strict=True):
                if not saved.cancelled():
                    saved.set_result(is_new)
