"""Connections to PostgreSQL that give up on a frozen server, and wait as long as it takes for a busy one.

A frozen server's machine still acknowledges packets, so TCP notices nothing, and the server cannot enforce
`statement_timeout`. So when a statement gets no answer for a while, a second connection asks whether anyone is there.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout

Result = TypeVar("Result")

# A statement that has had no answer for this long is slow, or the server is frozen.
SILENT_SECONDS = 2
# A server that takes this long to answer `SELECT 1` counts as frozen, as does one that runs into `connect_timeout`.
ANSWER_SECONDS = 4
# For this long afterwards calls fail at once, rather than each find it out again.
FROZEN_SECONDS = 1


class Connector:
    """Opens one engine's connections, from psycopg's arguments."""

    def __init__(self) -> None:
        self._frozen_until = 0.0

    def connect(self, arguments: dict[str, Any]) -> "WatchedConnection":
        return self._connect(arguments, lambda _: self._check_server(arguments))

    def _connect(self, arguments: dict[str, Any], on_silence: Callable[[float], None]) -> "WatchedConnection":
        if time.monotonic() < self._frozen_until:
            raise ConnectionTimeout("the server does not answer")
        try:
            connection = WatchedConnection.connect(**arguments)
        except ConnectionTimeout as timeout:
            raise self._frozen() from timeout
        connection.on_silence = on_silence
        return connection

    def _check_server(self, arguments: dict[str, Any]) -> None:
        """Connecting is not enough, as a pooler accepts connections on a frozen server's behalf."""
        try:
            with self._connect(arguments, self._give_up) as probe:
                probe.execute("SELECT 1")
        except ConnectionTimeout:
            raise
        except psycopg.OperationalError:
            pass  # A refusal, such as for too many connections, is an answer.

    def _give_up(self, silent_seconds: float) -> None:
        if silent_seconds >= ANSWER_SECONDS:
            raise self._frozen()

    def _frozen(self) -> ConnectionTimeout:
        self._frozen_until = time.monotonic() + FROZEN_SECONDS
        return ConnectionTimeout("the server does not answer")


class WatchedConnection(psycopg.Connection[Any]):
    """Calls `on_silence` with the length of the silence, every `SILENT_SECONDS`. If that raises, it closes."""

    on_silence: Callable[[float], None]

    def wait(self, gen: PQGen[Result], *arguments: Any, **options: Any) -> Result:
        try:
            return super().wait(self._watched(gen), *arguments, **options)
        except ConnectionTimeout:
            self.close()
            raise

    def _watched(self, exchange: PQGen[Result]) -> PQGen[Result]:
        """psycopg resumes an exchange when the socket is ready, and also, with nothing ready, ten times a second."""
        heard_at = checked_at = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                ready = yield awaited
                if ready:
                    heard_at = checked_at = time.monotonic()
                elif time.monotonic() - checked_at >= SILENT_SECONDS:
                    self.on_silence(time.monotonic() - heard_at)
                    checked_at = time.monotonic()
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result
