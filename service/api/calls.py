"""One HTTP call, and the services that it can use."""

import asyncio
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from service.api.cache import Cache
from service.api.observing import HEAVY_CALLS
from service.errors import TooLarge
from service.jobs import pool
from service.jobs.durable import Jobs
from service.modeling.design.inputs import Numeric
from service.modeling.design.units import check_unit
from service.operations import context
from service.schema import parse_json, to_json
from service.settings import Settings
from service.store.database import Database
from service.store.models import Version, find_model

JSON = "application/json"
MOST_BYTES_ON_THE_LOOP = 2**19
ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    cache: Cache
    pool: pool.Pool
    jobs: Jobs
    admin_digest: str


class Call(Request):
    """A request whose body is limited to `most_bytes`."""

    services: Services
    most_bytes: int
    may_be_job: bool
    _received = 0

    async def stream(self) -> AsyncGenerator[bytes, None]:
        more = True
        while more:
            chunk, more = await self._next_chunk()
            yield chunk

    async def body(self) -> bytes:
        """Not through `stream`, as generators would cost a tenth of a prediction."""
        if not hasattr(self, "_body"):
            chunks, more = [], True
            while more:
                chunk, more = await self._next_chunk()
                chunks.append(chunk)
            self._body = b"".join(chunks)
        return self._body

    async def json(self) -> Any:
        """The body as JSON, whatever its stated type."""
        if not hasattr(self, "_json"):
            self._json = parse_json(await self.body())
        return self._json

    async def model(self, reference: str) -> Version:
        """From memory."""
        return await self.services.cache.get(_ready_to_predict, reference)

    async def run(
        self,
        operation: pool.Operation[context.Request],
        request: context.Request,
        status: int = 200,
        media_type: str = JSON,
    ) -> Response:
        """Answer with the result of an operation, run in the process pool, or with a job that will hold it.

        A client that goes away stops its direct work.
        """
        if self.may_be_job and any(map(ASYNC.search, self.headers.getlist("prefer"))):
            job = await self.services.jobs.submit(operation, request)
            response = answer(job, 202)
            response.headers.update({"Location": f"/jobs/{job['id']}", "Preference-Applied": "respond-async"})
            return response
        work = asyncio.create_task(self.services.pool.run(pool.task_of(operation, request)))
        departure = asyncio.create_task(self._departure())
        try:
            with HEAVY_CALLS.track_inprogress():
                await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise ClientDisconnect
            return Response(work.result(), status, media_type=media_type)
        finally:
            work.cancel()
            departure.cancel()

    async def _next_chunk(self) -> tuple[bytes, bool]:
        """And whether more follow."""
        if int(self.headers.get("content-length", 0)) <= self.most_bytes:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            self._received += len(chunk := message.get("body", b""))
            if self._received <= self.most_bytes:
                return chunk, message.get("more_body", False)
        raise TooLarge("body_too_large", f"The body is larger than the limit of {self.most_bytes} bytes.")

    async def _departure(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass


def answer(result: object, status: int = 200, media_type: str = JSON) -> Response:
    return Response(to_json(result), status, media_type=media_type)


def _ready_to_predict(database: Database, reference: str) -> Version:
    version = find_model(database, reference)
    for predictor in version.model.design.inputs:
        if isinstance(predictor, Numeric) and predictor.unit:
            check_unit(predictor.unit)  # The table of units is slow to load, so that happens here, off the event loop.
    return version
