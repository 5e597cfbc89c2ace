"""Finish the erasures that a reader of SQLite held up, also those from before a restart."""

import asyncio

from service.store.database import Database

RETRY_SECONDS = 1


async def keep_finishing_erasures(database: Database) -> None:
    while database.is_sqlite:
        await asyncio.to_thread(database.finish_erasures)
        await asyncio.sleep(RETRY_SECONDS)
