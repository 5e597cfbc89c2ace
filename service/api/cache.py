"""The keys, models and bindings that a server holds in memory, so that predictions need no database."""

import asyncio
import itertools
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from service.errors import ServiceError, Unavailable
from service.logs import log, log_failure
from service.settings import Settings
from service.store.database import Database
from service.store.keys import holder_of

Value = TypeVar("Value")
EntryKey = tuple[Callable[[Database, Any], Any], Hashable]
"""A function that loads a value, and what to ask it for."""

POLL_SECONDS = 0.5
RELOAD_SECONDS = 1
"""How long a call waits for an entry to be loaded again, before it takes the database to be away."""
MOST_ENTRIES = 1000
LOADING_THREADS = 4


@dataclass(frozen=True, slots=True)
class _CacheEntry:
    value: Any
    generation: int


class Cache:
    """Each change that any server announces starts a new generation, and every entry is then loaded again.

    An entry stays until the database has given its successor or said that it is gone, so an outage just after a change
    stops nothing. In an outage, entries last for `max_stale_seconds`. What was not found is not remembered.

    The cache has threads and connections of its own, since writers that wait for a lock can hold all the shared ones.
    """

    def __init__(self, settings: Settings) -> None:
        self._database, self._max_stale_seconds = Database(settings), settings.max_stale_seconds
        self._threads = ThreadPoolExecutor(LOADING_THREADS)
        self._entries: dict[EntryKey, _CacheEntry] = {}
        self._generations = itertools.count()
        self._generation = next(self._generations)
        self._revision = self._database.revision()
        self._checked_at, self._is_up = time.monotonic(), True

    async def get(self, load: Callable[[Database, Any], Value], key: Hashable) -> Value:
        """What `load(database, key)` gives."""
        entry = self._entries.get((load, key))
        value: Value
        if entry is None or time.monotonic() - self._checked_at > self._max_stale_seconds:
            value = await self._load_in_thread((load, key))
            return value
        value = entry.value
        if entry.generation != self._generation and self._is_up:
            with suppress(Unavailable, TimeoutError):
                value = await asyncio.wait_for(self._load_in_thread((load, key)), RELOAD_SECONDS)
        return value

    def peek(self, load: Callable[[Database, Any], Value], key: Hashable) -> Value | None:
        """The value if it is in memory, though it may be out of date."""
        entry = self._entries.get((load, key))
        return None if entry is None else cast(Value, entry.value)

    def refresh(self) -> None:
        """Load every entry again, after a change. It blocks, so call it from a thread."""
        self._generation = next(self._generations)
        with suppress(Unavailable):  # `watch` finishes it when the database is back.
            self._reload_outdated()

    async def watch(self) -> None:
        """Hear of other servers' changes."""
        thread = ThreadPoolExecutor(1)
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                is_up = await asyncio.wrap_future(thread.submit(self._check))
                if is_up != self._is_up:
                    log.warning("The database is back." if is_up else "The database cannot be reached.")
                self._is_up = is_up
        finally:
            self._database.engine.dispose()

    def _check(self) -> bool:
        """Whether the database answered."""
        try:
            revision = self._database.revision()
            if revision != self._revision:
                self._revision, self._generation = revision, next(self._generations)
            self._checked_at = time.monotonic()
            self._reload_outdated()
        except Unavailable:
            return False
        return True

    def _reload_outdated(self) -> None:
        """Keys come first: if the database goes away midway, a revoked key should be gone already."""
        outdated = [
            entry_key for entry_key, entry in self._entries.copy().items() if entry.generation != self._generation
        ]
        for entry_key in sorted(outdated, key=lambda entry_key: entry_key[0] is not holder_of):
            try:
                self._load(entry_key)
            except Unavailable:
                raise
            except ServiceError:
                pass  # It is gone, and `_load` has dropped it.
            except Exception as failure:
                log_failure(failure)

    async def _load_in_thread(self, entry_key: EntryKey) -> Any:
        return await asyncio.wrap_future(self._threads.submit(self._load, entry_key))

    def _load(self, entry_key: EntryKey) -> Any:
        (load, key), generation = entry_key, self._generation
        try:
            value = load(self._database, key)
        except Unavailable:
            raise
        except Exception:
            self._entries.pop(entry_key, None)
            raise
        if generation == self._generation:  # Else a change overlapped the load, which may have missed it.
            self._entries[entry_key] = _CacheEntry(value, generation)
            for oldest in list(self._entries)[:-MOST_ENTRIES]:
                self._entries.pop(oldest, None)
        return value
