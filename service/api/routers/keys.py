"""Make, list and revoke keys."""

from typing import Annotated

from fastapi import Path, Query, Response

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_MODEL, examples
from service.api.routing import Needs, guarded_router
from service.store import keys
from service.store.keys import KeyEntry, KeyRequest, NewKey
from service.store.paging import Page, Paging

router = guarded_router("Operate")
deleting = guarded_router("Delete")

EXAMPLE = {"name": f"{EXAMPLE_MODEL}-key", "scopes": ["predict"]}


@router.post("/keys", status_code=201, response_model=NewKey)
@Needs("admin")
def create_key(call: Call, body: Annotated[KeyRequest, examples(for_predictions=EXAMPLE)]) -> Response:
    """`admin` includes every scope, `train` includes `read`, and `read` includes `metrics`."""
    return answer(keys.create_key(call.services.database, body), 201)


@router.get("/keys", response_model=Page[KeyEntry])
@Needs("admin")
def list_keys(call: Call, paging: Annotated[Paging, Query()]) -> Response:
    return answer(keys.list_keys(call.services.database, paging))


@deleting.delete("/keys/{key}", status_code=204)
@Needs("admin")
def revoke_key(
    call: Call,
    key: Annotated[str, Path(description="Its name or id.", openapi_examples={"name": {"value": EXAMPLE["name"]}})],
) -> None:
    """Every replica refuses it within 2 seconds."""
    keys.revoke_key(call.services.database, key)
    call.services.cache.refresh()
