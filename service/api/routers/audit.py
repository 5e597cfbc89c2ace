"""Read the audit trail."""

from typing import Annotated

from fastapi import Query, Response

from service.api.calls import Call, answer
from service.api.routing import Needs, guarded_router
from service.store.audit import AuditEntry, AuditQuery, list_audit
from service.store.paging import Page

router = guarded_router("Operate")


@router.get("/audit", response_model=Page[AuditEntry])
@Needs("admin")
def read_audit(call: Call, query: Annotated[AuditQuery, Query()]) -> Response:
    """Who changed anything or read patient-level data, and when."""
    return answer(list_audit(call.services.database, query))
