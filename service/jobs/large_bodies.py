"""Read large bodies in processes of their own.

Parsing and validating JSON hold the interpreter's lock, so a thread would stop the event loop all the same. These
processes are not those that train, so nothing here waits behind a fit. They are sent the model, and need no database.
"""

import asyncio
import gc
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, Concatenate, ParamSpec

import orjson

from service.jobs.frames import Task
from service.jobs.pool import Pool, Write, import_path
from service.operations.context import Context
from service.schema import Schema, parameter_type, to_json
from service.settings import Settings
from service.store.callers import caller

Arguments = ParamSpec("Arguments")
BodyReader = Callable[Concatenate[Context, bytes, Arguments], object]
"""`function(context, body, **arguments)`, plain or `async`. Its arguments travel as JSON, by their type hints."""

FEWEST_PROCESSES = 2
"""One may be waiting to store predictions, while the other goes on."""


class BodyRequest(Schema):
    function: str
    arguments: dict[str, Any]


class LargeBodies:
    """A second pool of processes."""

    def __init__(self, settings: Settings) -> None:
        processes = max(FEWEST_PROCESSES, settings.processes // 2)
        self._pool = Pool(settings.model_copy(update={"processes": processes}))
        self._storing = asyncio.Lock()

    def turn(self, stores: bool) -> AbstractAsyncContextManager[object]:
        """To hold around a run. Those that store take turns, so that only one process waits for the database."""
        return self._storing if stores else nullcontext()

    async def run(
        self,
        function: BodyReader[Arguments],
        body: bytes | Sequence[bytes],
        /,
        *_: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> Any:
        """The function's result, which must be small, as parsed JSON."""
        parts: list[bytes] = []
        await self.run_into(parts.append, function, [body] if isinstance(body, bytes) else body, arguments)
        return orjson.loads(b"".join(parts))

    async def run_into(
        self, write: Write, function: BodyReader[...], body: Sequence[bytes], arguments: dict[str, Any]
    ) -> None:
        """Give `write` the function's result, part by part."""
        request = to_json({"function": import_path(function), "arguments": arguments})
        await self._pool.run(Task(import_path(read_body), request, caller.get(), body=body), write=write)

    async def close(self) -> None:
        await self._pool.close()


def read_body(context: Context, request: BodyRequest, body: bytes = b"") -> object:
    """The operation that a process runs."""
    function = pkgutil.resolve_name(request.function)
    arguments = {
        name: parameter_type(function, name).validate_python(value) for name, value in request.arguments.items()
    }
    gc.disable()  # Parsed JSON has no cycles, and searching a large body for them takes as long as parsing it.
    try:
        result = function(context, body, **arguments)
        return asyncio.run(result) if inspect.iscoroutine(result) else result
    finally:
        gc.enable()
