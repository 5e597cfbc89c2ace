"""Model versions, and which version of each name is live."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
import sqlalchemy as sa
from typing_extensions import TypedDict

from service.errors import Conflict, NotFound, shown
from service.modeling.spec.document import model_from
from service.modeling.spec.model import Model
from service.store.callers import concerns
from service.store.database import Database, announce_change
from service.store.jobs import erase_copy
from service.store.paging import Page, Paging, page_of
from service.store.tables import bindings, model_names, models

NAME = r"[A-Za-z0-9_-]{1,64}"
REFERENCE = re.compile(rf"({NAME})(@[1-9][0-9]{{0,8}})?")
LONGEST_REFERENCE = 200
"""No model has so long a name, and a process need not send the server megabytes to learn that."""

IS_LIVE = sa.func.coalesce(model_names.c.live == models.c.version, False).label("live")
VERSIONS = sa.select(models, IS_LIVE).join(model_names)
BY_ID = VERSIONS.where(models.c.id == sa.bindparam("reference"))
BY_NAME = VERSIONS.where(models.c.name == sa.bindparam("reference"), IS_LIVE)
NEXT_VERSION = sa.text(
    "INSERT INTO model_names (name, last_version, live) VALUES (:name, 1, 1) ON CONFLICT (name) DO UPDATE SET "
    "last_version = model_names.last_version + 1, live = coalesce(model_names.live, model_names.last_version + 1) "
    "RETURNING last_version, live"
)
NEWER_VERSION = sa.text("SELECT id FROM models WHERE name = :name AND version > :version ORDER BY version DESC LIMIT 1")


class ModelEntry(TypedDict):
    id: str
    name: str
    version: int
    live: bool
    created_at: datetime
    dataset: str | None


@dataclass(frozen=True, eq=False)
class Version:
    id: str
    name: str
    version: int
    live: bool
    created_at: datetime
    dataset: str | None
    dataset_sha256: str | None
    model: Model


def save_model(
    database: Database,
    model: Model,
    name: str | None,
    dataset: tuple[str | None, str | None],
    binding: dict[str, Any] | None = None,
) -> Version:
    """The name's next version. It is live only if the name has no live one. `dataset` is an id and its SHA-256."""
    name, document, now = name or f"model-{secrets.token_hex(6)}", model.model_dump_json(), datetime.now(UTC)
    source, sha256 = dataset
    with database.writing() as connection:
        number, live = connection.execute(NEXT_VERSION, {"name": name}).one()
        version = Version(f"{name}@{number}", name, number, number == live, now, source, sha256, model)
        concerns(version.id)
        row = {key: getattr(version, key) for key in models.c.keys() if key != "document"}  # noqa: SIM118
        connection.execute(models.insert(), {**row, "document": document})
        if binding is not None:
            connection.execute(bindings.insert(), {"model": version.id, "document": binding})
            announce_change(connection)
    return version


def find_model(database: Database, reference: str) -> Version:
    with database.reading() as connection:
        return read_model(connection, reference)


def read_model(connection: sa.Connection, reference: str) -> Version:
    """`name@version`, or `name` for its live version."""
    query = BY_ID if "@" in reference else BY_NAME
    row = connection.execute(query, {"reference": reference}).first() if REFERENCE.fullmatch(reference) else None
    if row is None:
        raise NotFound("model_not_found", f"There is no model {shown(reference)}. GET /models lists those that exist.")
    fields = row._asdict()
    return Version(model=model_from(orjson.loads(fields.pop("document"))), **fields)


def list_models(database: Database, name: str | None, paging: Paging) -> Page[ModelEntry]:
    query = sa.select(*models.c["id", "name", "version"], IS_LIVE, *models.c["created_at", "dataset"]).join(model_names)
    return page_of(database, query if name is None else query.where(models.c.name == name), paging)


def newer_version(database: Database, version: Version) -> str | None:
    """The id of the newest version with this one's name, unless that is this one."""
    with database.reading() as connection:
        newer: str | None = connection.scalar(NEWER_VERSION, {"name": version.name, "version": version.version})
    return newer


def lock_name(connection: sa.Connection, reference: str) -> None:
    """Hold off other changes to this name's versions until the transaction ends."""
    if match := REFERENCE.fullmatch(reference):
        connection.execute(model_names.select().where(model_names.c.name == match[1]).with_for_update())


def set_live(connection: sa.Connection, name: str, version: int | None) -> None:
    connection.execute(model_names.update().where(model_names.c.name == name).values(live=version))
    announce_change(connection)


def delete_model(database: Database, reference: str) -> None:
    """One version, with its evaluations."""
    with database.erasing() as connection:
        lock_name(connection, reference)
        version = read_model(connection, reference)
        concerns(version.id)
        connection.execute(models.delete().where(models.c.id == version.id))
        erase_copy(connection, version.id)
        announce_change(connection)
        if not version.live:
            return
        if connection.scalar(sa.select(sa.exists().where(models.c.name == version.name))):
            detail = f"{version.id} is live. Make another version live, or delete the other versions first."
            raise Conflict("version_is_live", detail)
        set_live(connection, version.name, None)
