"""Bound the memory that calls in flight hold: their bodies, and answers that are not yet sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from starlette.responses import Response, StreamingResponse

from service.errors import Unavailable
from service.jobs.frames import PART_BYTES
from service.settings import MEGABYTE

SMALL_BYTES = 2**14
"""A call that holds no more than this is never refused, so large callers cannot crowd out a single patient."""
MOST_ANSWER_BYTES_IN_MEMORY = 16 * MEGABYTE


class MemoryBudget:
    """The bytes that all calls of one server process may hold together."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self.held = most_bytes, 0

    def check(self, own_bytes: int) -> None:
        """Refuse a call that holds `own_bytes`, if the budget is spent. A call that is alone always fits."""
        if self.held > self._most_bytes and SMALL_BYTES < own_bytes < self.held:
            raise Unavailable("busy", "The service holds as many large calls as its memory allows. Try again shortly.")


class SpooledAnswer:
    """Collects an answer as a process writes it, so that a slow reader holds up no process.

    A long answer goes to a temporary file that has no name, and so vanishes with the call or the server.
    """

    def __init__(self, budget: MemoryBudget) -> None:
        self._file = SpooledTemporaryFile(MOST_ANSWER_BYTES_IN_MEMORY)  # noqa: SIM115
        self._budget, self._held = budget, 0
        self.is_ascii = True

    def write(self, part: bytes) -> None:
        try:
            self._file.write(part)
        except OSError as error:
            raise Unavailable("disk_full", "The server has no room for so long an answer.") from error
        self.is_ascii &= part.isascii()
        size = self._file.tell()
        self._hold(size if size <= MOST_ANSWER_BYTES_IN_MEMORY else 0)

    def head(self, n_bytes: int) -> bytes:
        """The first bytes of what was written."""
        self._file.seek(0)
        return self._file.read(n_bytes)

    def response(self, status: int, media_type: str, *, skip: int = 0, prefix: bytes = b"") -> Response:
        """`prefix`, then all but the first `skip` bytes. A long answer is sent in parts, as the client reads it."""
        size = self._file.seek(0, 2) - skip
        self._file.seek(skip)
        if size <= PART_BYTES:
            return Response(prefix + self._file.read(), status, media_type=media_type)
        return StreamingResponse(self._parts(prefix), status, {"Content-Length": str(len(prefix) + size)}, media_type)

    def close(self) -> None:
        self._hold(0)
        with suppress(OSError):
            self._file.close()

    async def _parts(self, prefix: bytes) -> AsyncIterator[bytes]:
        yield prefix
        while part := self._file.read(PART_BYTES):
            yield part
            await asyncio.sleep(0)  # Sending to a quick reader never waits, so give other calls their turn.

    def _hold(self, n_bytes: int) -> None:
        self._budget.held += n_bytes - self._held
        self._held = n_bytes
