"""Commit the predictions of concurrent calls together, as waiting for the disk costs the same for one as for many."""

import asyncio
from functools import cache

from service.errors import Conflict
from service.store.callers import Caller, caller
from service.store.database import Database
from service.store.predictions import Row, save_calls

Waiting = tuple[Caller, list[Row], asyncio.Future[list[Row]]]

MOST_CALLS = 500


class Recorder:
    """Calls that arrive while one transaction is being written share the next."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[Waiting] = []
        self._writing: asyncio.Task[None] | None = None

    async def save(self, rows: list[Row]) -> list[Row]:
        """Returns once the rows are on disk. For a retry it returns the first call's rows."""
        saved = asyncio.Future[list[Row]]()
        self._waiting.append((caller.get(), rows, saved))
        self._writing = self._writing or asyncio.create_task(self._drain())
        return await asyncio.shield(saved)

    async def _drain(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:MOST_CALLS], self._waiting[MOST_CALLS:]
            await self._write(group, retry=True)
        self._writing = None

    async def _write(self, group: list[Waiting], retry: bool) -> None:
        try:
            kept = await asyncio.to_thread(save_calls, self._database, [(who, rows) for who, rows, _ in group])
        except Exception as error:
            for call in group:
                # One call's model was deleted, or another server took its retry key. The others must not suffer.
                if retry and isinstance(error, Conflict):
                    await self._write([call], retry=False)
                else:
                    call[2].set_exception(error)
        else:
            for (_, _, saved), rows in zip(group, kept, strict=True):
                saved.set_result(rows)


@cache
def recorder_of(database: Database) -> Recorder:
    return Recorder(database)
