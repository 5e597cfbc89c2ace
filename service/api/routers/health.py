"""Whether the service is up."""

from typing import Literal

from typing_extensions import TypedDict

from service.api.calls import Call
from service.api.routing import Needs, guarded_router

router = guarded_router("Operate")


class Health(TypedDict):
    status: Literal["ok"]


@router.get("/health")
@Needs("nothing")
async def health() -> Health:
    """The process answers."""
    return {"status": "ok"}


@router.get("/ready")
@Needs("nothing")
def ready(call: Call) -> Health:
    """The database answers too."""
    call.services.database.revision()
    return {"status": "ok"}
