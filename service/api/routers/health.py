"""Whether the service is up, and how it is doing."""

from typing import Literal

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from typing_extensions import TypedDict

from service.api.calls import Call, answer
from service.api.observing import DATABASE_UP, JOBS, exposition
from service.api.routing import Needs, guarded_router
from service.errors import Unavailable
from service.store.jobs import count_jobs

router = guarded_router("Operate")


class Health(TypedDict):
    status: Literal["ok"]


@router.get("/health", response_model=Health)
@Needs("nothing")
async def health() -> Response:
    """The process answers."""
    return answer(Health(status="ok"))


@router.get("/ready", response_model=Health)
@Needs("nothing")
def ready(call: Call) -> Response:
    """The database answers too."""
    call.services.database.revision()
    return answer(Health(status="ok"))


@router.get("/metrics", response_class=PlainTextResponse)
@Needs("metrics")
def metrics(call: Call) -> Response:
    """For Prometheus."""
    try:
        for status, count in count_jobs(call.services.database).items():
            JOBS.labels(status).set(count)
        DATABASE_UP.set(1)
    except Unavailable:
        DATABASE_UP.set(0)
    return Response(exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
