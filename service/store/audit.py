"""The audit trail. `Database.writing` enters every write by itself; `disclose` enters reads of patients' data."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import AwareDatetime, Field
from typing_extensions import TypedDict

from service.errors import Unusable
from service.store.callers import caller
from service.store.database import Database, enter_in_audit
from service.store.paging import Page, Paging, page_of
from service.store.tables import audit

AccessKind = Literal["write", "read"]
NO_NUL = r"^[^\x00]*$"


class AuditEntry(TypedDict):
    """`action` is the call's `operationId`. A `read` is one of patient-level data."""

    id: int
    created_at: datetime
    key: str
    action: str
    kind: AccessKind
    resource: str | None
    request_id: str | None


class AuditQuery(Paging):
    key: str | None = Field(None, pattern=NO_NUL)
    action: str | None = Field(None, pattern=NO_NUL)
    kind: AccessKind | None = None
    resource: str | None = Field(None, pattern=NO_NUL)
    since: AwareDatetime | None = None


def disclose(database: Database, resource: str) -> None:
    """Call this before answering with patient-level data from a dataset or other resource.

    It refuses a key that may not read, and the read is on record before anything is shown.
    """
    reader = caller.get()
    reader.require("read")
    with database.bookkeeping() as connection:
        enter_in_audit(connection, "read", resource)
    reader.disclosed = resource


@contextmanager
def auditing_refusals(database: Database) -> Iterator[None]:
    """A refusal that comes after a dataset's cells were loaded may quote them, so it counts as a read of them."""
    try:
        yield
    except Unusable:
        reader = caller.get()
        for dataset in sorted(set(reader.opened) - {reader.disclosed}):
            disclose(database, dataset)
        raise


def list_audit(database: Database, query: AuditQuery) -> Page[AuditEntry]:
    wanted = query.model_dump(include={"key", "action", "kind", "resource"}, exclude_none=True)
    entries = sa.select(audit).filter_by(**wanted)
    return page_of(database, entries.where(audit.c.created_at >= query.since) if query.since else entries, query)
