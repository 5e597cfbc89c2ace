"""The audit trail. `Database.writing` enters every write by itself; `disclose` enters reads of patients' data."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import AwareDatetime, Field
from typing_extensions import TypedDict

from service.store.callers import caller
from service.store.database import Database, enter_in_audit
from service.store.paging import Page, Paging, page_of
from service.store.tables import audit

Kind = Literal["write", "read"]
NO_NUL = r"^[^\x00]*$"


class AuditEntry(TypedDict):
    """`action` is the call's `operationId`. A `read` is one of patient-level data."""

    id: int
    created_at: datetime
    key: str
    action: str
    kind: Kind
    resource: str | None
    request_id: str | None


class AuditQuery(Paging):
    key: str | None = Field(None, pattern=NO_NUL)
    action: str | None = Field(None, pattern=NO_NUL)
    kind: Kind | None = None
    resource: str | None = Field(None, pattern=NO_NUL)
    since: AwareDatetime | None = Field(None, gt=datetime.fromisoformat("1970-01-01T00:00Z"))


def disclose(database: Database, resource: str) -> None:
    """Call this before answering with patient-level data from a dataset or other resource.

    It refuses a key that may not read, and the read is on record before anything is shown.
    """
    reader = caller.get()
    reader.require("read")
    with database.bookkeeping() as connection:
        enter_in_audit(connection, "read", resource)
    reader.disclosed = resource


def list_audit(database: Database, query: AuditQuery) -> Page[AuditEntry]:
    wanted = query.model_dump(include={"key", "action", "kind", "resource"}, exclude_none=True)
    entries = sa.select(audit).filter_by(**wanted)
    return page_of(database, entries.where(audit.c.created_at >= query.since) if query.since else entries, query)
