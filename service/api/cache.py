"""What a server holds in memory so that predictions need no database."""

import asyncio
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from service.errors import Unavailable
from service.logs import log
from service.settings import Settings
from service.store.database import Database

Value = TypeVar("Value")

POLL_SECONDS = 0.5
MOST_ENTRIES = 1000


class Cache:
    """Emptied whenever any server announces a change. What was not found is not remembered.

    While the database cannot be reached, entries last for `max_stale_seconds`.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._entries: dict[tuple[object, Hashable], Any] = {}
        self._revision = database.revision()
        self._checked_at = time.monotonic()

    async def get(self, load: Callable[[Database, Any], Value], key: Hashable) -> Value:
        if time.monotonic() - self._checked_at > self._settings.max_stale_seconds:
            self.clear()
        # A load that overlaps a change lands in the entries that the change threw away.
        entries = self._entries
        value: Value | None = entries.get((load, key))
        if value is None:
            value = entries[load, key] = await asyncio.to_thread(load, self._database, key)
            if len(entries) > MOST_ENTRIES:
                del entries[next(iter(entries))]
        return value

    def clear(self) -> None:
        self._entries = {}

    async def watch(self) -> None:
        """With a thread and a connection of its own, so that a busy server still hears of a revoked key."""
        database, thread, was_up = Database(self._settings), ThreadPoolExecutor(1), True
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                is_up = await self._check(database, thread)
                if is_up != was_up:
                    log.warning("The database is back." if is_up else "The database cannot be reached.")
                was_up = is_up
        finally:
            database.engine.dispose()

    async def _check(self, database: Database, thread: ThreadPoolExecutor) -> bool:
        try:
            revision = await asyncio.wrap_future(thread.submit(database.revision))
        except Unavailable:
            return False
        if revision != self._revision:
            self.clear()
        self._revision, self._checked_at = revision, time.monotonic()
        return True
