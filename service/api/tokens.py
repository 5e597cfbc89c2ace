"""Admit a CDS Hooks client by a signed token, which works once. No call depends on the database for that."""

import asyncio
import heapq
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from service.errors import Unauthorized, Unavailable
from service.logs import log
from service.settings import RecordSystems
from service.store.database import Database
from service.store.tokens import TokenUse, record_uses

PATIENCE_SECONDS = 0.1
"""How long a call waits to hear whether another server has seen its token. A working database takes a few ms."""
RETRY_SECONDS = 1

# Not the shared threads, which writers that wait for a lock can fill. A check may wait for a client's public keys.
_checking = ThreadPoolExecutor(4)


async def issuer_of(token: str, path: str, settings: RecordSystems, database: Database) -> str:
    """The configured client that signed this token for this path. The caller is not told why one is refused."""
    verified = await asyncio.wrap_future(_checking.submit(_verify, token, path, settings))
    if verified:
        issuer, use = verified
        if await _used_tokens(database).is_first(use):
            return issuer
        log.warning("A signed token was refused: it was used before.")
    raise Unauthorized("bad_token", "The token is not accepted here.")


def _verify(token: str, path: str, settings: RecordSystems) -> tuple[str, TokenUse] | None:
    from service.api.signatures import verify  # Cryptography is slow to load.

    return verify(token, path, settings)


class UsedTokens:
    """This server remembers the tokens that it has seen, and shares them with the others through the database.

    While the database is locked or away, memory alone decides, and the tokens are written once it is back.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._thread = database, ThreadPoolExecutor(1)
        self._seen: set[str] = set()
        self._by_expiry: list[TokenUse] = []
        self._unshared: dict[TokenUse, asyncio.Future[bool]] = {}
        self._sharing: asyncio.Task[None] | None = None
        self._is_overdue = False

    async def is_first(self, use: TokenUse) -> bool:
        while self._by_expiry and self._by_expiry[0].expires < time.time():
            expired = heapq.heappop(self._by_expiry)
            self._seen.discard(expired.digest)
            self._unshared.pop(expired, None)
        if use.digest in self._seen:
            return False
        self._seen.add(use.digest)
        heapq.heappush(self._by_expiry, use)
        shared = self._unshared[use] = asyncio.Future[bool]()
        self._sharing = self._sharing or asyncio.create_task(self._share())
        if not self._is_overdue:
            with suppress(TimeoutError):
                return await asyncio.wait_for(asyncio.shield(shared), PATIENCE_SECONDS)
            self._is_overdue = not shared.done()
        return shared.result() if shared.done() else True

    async def _share(self) -> None:
        try:
            while uses := list(self._unshared):
                try:
                    new = await asyncio.wrap_future(self._thread.submit(record_uses, self._database, uses))
                except Unavailable:
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                self._is_overdue = False
                for use in uses:
                    if shared := self._unshared.pop(use, None):
                        shared.set_result(use.digest in new)
        finally:
            self._sharing, self._is_overdue = None, False


@cache
def _used_tokens(database: Database) -> UsedTokens:
    return UsedTokens(database)
