"""What a server holds in memory so that predictions need no database."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

from service.errors import Unavailable
from service.store.database import Database

Value = TypeVar("Value")

POLL_SECONDS = 0.5
MOST_ENTRIES = 1000


class Cache:
    """Emptied whenever any server announces a change. What was not found is not remembered."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: dict[tuple[object, Hashable], Any] = {}
        self._revision = database.revision()

    async def get(self, load: Callable[[Database, Any], Value], key: Hashable) -> Value:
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
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(Unavailable):
                revision = await asyncio.to_thread(self._database.revision)
                if revision != self._revision:
                    self._revision = revision
                    self.clear()
