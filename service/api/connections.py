"""Uvicorn's HTTP connection, with what it lacks: timeouts, a limit on headers, and one write for each answer."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.api.problems import MEDIA_TYPE
from service.errors import HeadTooLarge, ServiceError, TimedOut
from service.schema import to_json

CHECKS_PER_TIMEOUT = 4
LEAST_PROGRESS_BYTES = 1024
"""A client that sends less than this in a whole timeout has stalled, though it may trickle a byte now and then."""
MOST_HEAD_BYTES = 2**16
MOST_JOINED_BYTES = 2**16
"""Copying more would cost more than a second system call."""


class _JoinedWrites:
    """A transport that sends what was written in one turn of the event loop together.

    Uvicorn writes an answer's head and body apart, and the second system call costs a twentieth of a prediction.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._pending: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(data) > MOST_JOINED_BYTES:
            self._flush()
            self._transport.write(data)
            return
        if not self._pending:
            self._loop.call_soon(self._flush)
        self._pending.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending and not self.is_closing():
            self._transport.write(b"".join(pending))


class Connection(HttpToolsProtocol):
    """Times out while the server waits for the client, to send a request or to take an answer.

    It never does while the client waits for the server. Between requests, uvicorn's keep-alive timeout applies.
    """

    _n_received = _n_head_bytes = _n_stalled_checks = 0
    _n_drains = 0
    _last_progress: tuple[object, ...] = ()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _JoinedWrites(transport, self.loop)))
        self._seconds = self.app_state["services"].settings.stall_seconds
        self._timer = self.loop.call_later(self._seconds / CHECKS_PER_TIMEOUT, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._n_received += len(data)
        self._n_head_bytes = self._n_head_bytes + len(data) if self._is_within_head() else 0
        super().data_received(data)
        if not self._is_within_head():
            self._n_head_bytes = 0
        elif self._n_head_bytes > MOST_HEAD_BYTES:
            self._refuse(HeadTooLarge("head_too_large", f"The URL and headers exceed {MOST_HEAD_BYTES} bytes."))

    def resume_writing(self) -> None:
        self._n_drains += 1
        super().resume_writing()

    def _is_within_head(self) -> bool:
        """Uvicorn makes the scope at a request's first byte, and adds the method after its last header."""
        return self.scope is not None and "method" not in self.scope

    def _awaits_request(self) -> bool:
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None
        return self.cycle.more_body and not (self.flow.read_paused or self.cycle.waiting_for_100_continue)

    def _check(self) -> None:
        n_unsent = self.transport.get_write_buffer_size()
        progress = self.cycle, self._n_received // LEAST_PROGRESS_BYTES, self._n_drains, n_unsent
        has_stalled = progress == self._last_progress and (n_unsent or self._awaits_request())
        self._last_progress, self._n_stalled_checks = progress, self._n_stalled_checks + 1 if has_stalled else 0
        self._timer = self.loop.call_later(self._seconds / CHECKS_PER_TIMEOUT, self._check)
        if self._n_stalled_checks < CHECKS_PER_TIMEOUT:
            return
        is_unanswered = self._is_within_head() or (self.cycle is not None and not self.cycle.response_started)
        if is_unanswered and not n_unsent and not self.transport.is_closing():
            self._refuse(TimedOut("timed_out", f"The request stalled for {self._seconds:g} seconds. Send it again."))
        else:
            self.transport.abort()

    def _refuse(self, error: ServiceError) -> None:
        """Answer and close. An endpoint that is reading the body sees its client leave."""
        body = to_json(error.as_problem())
        head = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[error.status] + head.encode() + body)
        self.transport.close()
