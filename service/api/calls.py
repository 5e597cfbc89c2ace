"""One HTTP call, and the services that it can use."""

import asyncio
import re
from collections.abc import AsyncGenerator, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from service.api import loop_limits
from service.api.batching import Batcher
from service.api.cache import Cache
from service.api.memory import MemoryBudget, SpooledAnswer
from service.api.observing import HEAVY_CALLS
from service.errors import TooLarge
from service.jobs.durable import Jobs
from service.jobs.large_bodies import Arguments, BodyReader, LargeBodies
from service.jobs.pool import OperationFunction, Pool, task_of
from service.modeling.design.inputs import Numeric
from service.modeling.design.units import check_unit
from service.operations import context
from service.schema import parse_json, to_json
from service.settings import Settings
from service.store.database import Database
from service.store.models import Version, find_model
from service.store.recorder import Recorder

Result = TypeVar("Result")

JSON = "application/json"
ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


@dataclass(frozen=True)
class Services:
    """What the calls of one server process share."""

    settings: Settings
    database: Database
    cache: Cache
    batcher: Batcher
    recorder: Recorder
    large_bodies: LargeBodies
    pool: Pool
    jobs: Jobs
    memory: MemoryBudget
    admin_digest: str


class Call(Request):
    """A request whose body is limited to `most_bytes`. It holds a share of the memory budget until `release`."""

    most_bytes: int
    may_be_job: bool
    _received = _held = 0
    _parts: list[bytes] | None = None
    _answer: SpooledAnswer | None = None

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.services: Services = scope["state"]["services"]
        self._first_headers: dict[bytes, bytes] = dict(reversed(scope["headers"]))

    def header(self, name: bytes) -> str:
        """By its name in lower case, and empty if absent. It is several times as quick as `headers`."""
        return self._first_headers.get(name, b"").decode("latin-1")

    async def stream(self) -> AsyncGenerator[bytes, None]:
        """The body as it arrives, for a reader that keeps none of it in memory."""
        more = True
        while more:
            chunk, more = await self._next_chunk()
            yield chunk

    async def is_large(self) -> bool:
        """Receive the body, and say whether it must be left to `offload`."""
        if self._parts is None:
            memory, more = self.services.memory, True
            self._parts = []
            while more:
                chunk, more = await self._next_chunk()
                self._parts.append(chunk)
                self._held += len(chunk)
                memory.held += len(chunk)
                memory.check(self._held)
        return self._received > loop_limits.MOST_BYTES

    async def body(self) -> bytes:
        await self.is_large()
        self._parts = [b"".join(self._parts or ())]
        return self._parts[0]

    async def json(self) -> Any:
        """The body as JSON, whatever its stated type."""
        if not hasattr(self, "_json"):
            self._json = parse_json(await self.body())
        return self._json

    async def model(self, reference: str) -> Version:
        """From memory."""
        return await self.services.cache.get(_ready_to_predict, reference)

    def model_at_hand(self, reference: str | None) -> Version | None:
        """What `model` would probably give, if that takes no loading."""
        return self.services.cache.peek(_ready_to_predict, reference)

    async def offload(
        self, function: BodyReader[Arguments], /, *_: Arguments.args, **arguments: Arguments.kwargs
    ) -> Any:
        """Run `function(context, body, **arguments)` in a process for large bodies. Gives its small result."""
        await self.is_large()
        return await self.services.large_bodies.run(function, self._parts or (), *_, **arguments)

    async def offload_answer(
        self, function: BodyReader[Arguments], /, *_: Arguments.args, **arguments: Arguments.kwargs
    ) -> SpooledAnswer:
        """Like `offload`, for a result of any size that is passed on to the client."""
        await self.is_large()
        self._answer = SpooledAnswer(self.services.memory)
        await self.services.large_bodies.run_into(self._answer.write, function, self._parts or (), arguments)
        return self._answer

    async def run(
        self,
        operation: OperationFunction[context.Request],
        request: context.Request,
        status: int = 200,
        media_type: str = JSON,
    ) -> Response:
        """Answer with the result of an operation, run in the process pool, or with a job that will hold it."""
        await self.give_way()
        if self.may_be_job and any(map(ASYNC.search, self.headers.getlist("prefer"))):
            job = await self.services.jobs.submit(operation, request)
            response = answer(job, 202)
            response.headers.update({"Location": f"/jobs/{job['id']}", "Preference-Applied": "respond-async"})
            return response
        return (await self.run_directly(operation, request)).response(status, media_type)

    async def run_directly(
        self, operation: OperationFunction[context.Request], request: context.Request
    ) -> SpooledAnswer:
        """The result of an operation, run in the process pool. A client that goes away stops the work."""
        self._answer = SpooledAnswer(self.services.memory)
        with HEAVY_CALLS.track_inprogress():
            await self._while_connected(self.services.pool.run(task_of(operation, request), write=self._answer.write))
        return self._answer

    async def give_way(self) -> None:
        """Between two steps on a large body, let the calls that have arrived meanwhile be answered."""
        if self._received > loop_limits.MOST_BYTES:
            await asyncio.sleep(loop_limits.PAUSE_SECONDS)

    def release(self) -> None:
        """Once the answer is sent."""
        self.services.memory.held -= self._held
        self._parts, self._json, self._held = None, None, 0
        if self._answer:
            self._answer.close()

    async def _next_chunk(self) -> tuple[bytes, bool]:
        """And whether more follow."""
        if int(self._first_headers.get(b"content-length", 0)) <= self.most_bytes:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            self._received += len(chunk := message.get("body", b""))
            if self._received <= self.most_bytes:
                return chunk, message.get("more_body", False)
        raise TooLarge("body_too_large", f"The body is larger than the limit of {self.most_bytes} bytes.")

    async def _while_connected(self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        work, departure = asyncio.create_task(coroutine), asyncio.create_task(self._departure())
        try:
            await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise ClientDisconnect
            return work.result()
        finally:
            work.cancel()
            departure.cancel()

    async def _departure(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass


def answer(result: object, status: int = 200, media_type: str = JSON) -> Response:
    return Response(to_json(result), status, media_type=media_type)


def _ready_to_predict(database: Database, reference: str) -> Version:
    version = find_model(database, reference)
    for predictor in version.model.design.inputs:
        if isinstance(predictor, Numeric) and predictor.unit:
            check_unit(predictor.unit)  # The table of units is slow to load, so that happens here, off the event loop.
    return version
