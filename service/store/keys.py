"""API keys. Only their digests are stored."""

import hashlib
import secrets
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import Field, field_validator
from typing_extensions import TypedDict

from service.errors import Conflict, NotFound, Unauthorized, shown
from service.schema import Schema
from service.store.callers import Scope, concerns
from service.store.database import Database, announce_change, new_id
from service.store.paging import Page, Paging, page_of
from service.store.tables import api_keys

PREFIX = "clk_"
ENTRIES = sa.select(*api_keys.c["id", "name", "scopes", "created_at", "revoked_at"])


class KeyRequest(Schema):
    name: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$")
    """Who holds it. The audit trail shows this name, so it is never used again."""
    scopes: list[Scope] = Field(min_length=1)

    @field_validator("name")
    @classmethod
    def _not_reserved(cls, name: str) -> str:
        if name.lower() in ("admin", "anonymous"):
            raise ValueError(f"the audit trail already uses the name {shown(name)}")
        return name


class KeyEntry(TypedDict):
    id: str
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


class NewKey(KeyEntry):
    """`key` is shown this once."""

    key: str


def digest_of(key: bytes) -> str:
    """A key has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key).hexdigest()


def create_key(database: Database, request: KeyRequest) -> NewKey:
    key, scopes = PREFIX + secrets.token_urlsafe(32), sorted(set(request.scopes))
    entry = KeyEntry(id=new_id("key"), name=request.name, scopes=scopes, created_at=datetime.now(UTC), revoked_at=None)
    concerns(request.name)
    try:
        with database.writing() as connection:
            connection.execute(api_keys.insert(), {**entry, "digest": digest_of(key.encode())})
    except Conflict as error:
        raise Conflict("name_taken", f"A key has had the name {shown(request.name)}. Choose another.") from error
    return {**entry, "key": key}


def holder_of(database: Database, digest: str) -> tuple[str, list[Scope]]:
    """The name and scopes of a key that is in force."""
    with database.reading() as connection:
        row = connection.execute(ENTRIES.filter_by(digest=digest, revoked_at=None)).first()
    if row is None:
        raise unknown_key()
    return row.name, row.scopes


def list_keys(database: Database, paging: Paging) -> Page[KeyEntry]:
    return page_of(database, ENTRIES, paging)


def revoke_key(database: Database, reference: str) -> None:
    """By id or name."""
    with database.writing() as connection:
        chosen = (api_keys.c.id == reference) | (api_keys.c.name == reference)
        now = sa.func.coalesce(api_keys.c.revoked_at, sa.literal(datetime.now(UTC), api_keys.c.revoked_at.type))
        name = connection.scalar(api_keys.update().where(chosen).values(revoked_at=now).returning(api_keys.c.name))
        if name is None:
            raise NotFound("key_not_found", "No key has this name or id. GET /keys lists those that exist.")
        concerns(name)
        announce_change(connection)


def unknown_key() -> Unauthorized:
    return Unauthorized("unknown_key", "The key is not known here, or was revoked.")
