"""Where each version's inputs are found in FHIR, as JSON documents."""

from typing import Any

import sqlalchemy as sa

from service.errors import NotFound
from service.store.callers import concerns
from service.store.database import Database, announce_change
from service.store.models import IS_LIVE, lock_name
from service.store.tables import bindings, model_names, models


def set_binding(database: Database, model: str, document: dict[str, Any] | None) -> None:
    concerns(model)
    with database.writing() as connection:
        lock_name(connection, model)
        existed = connection.execute(bindings.delete().where(bindings.c.model == model)).rowcount
        if document is not None:
            connection.execute(bindings.insert(), {"model": model, "document": document})
        elif not existed:
            raise _not_found(model)
        announce_change(connection)


def binding_if_any(database: Database, model: str) -> dict[str, Any] | None:
    with database.reading() as connection:
        document: dict[str, Any] | None = connection.scalar(sa.select(bindings.c.document).filter_by(model=model))
    return document


def find_binding(database: Database, model: str) -> dict[str, Any]:
    if (document := binding_if_any(database, model)) is None:
        raise _not_found(model)
    return document


def has_binding(connection: sa.Connection, model: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(bindings.c.model == model))))


def live_and_bound(database: Database) -> list[str]:
    """The id of each live version that has a binding."""
    query = sa.select(models.c.id).select_from(models.join(model_names).join(bindings))
    with database.reading() as connection:
        return list(connection.scalars(query.where(IS_LIVE).order_by(models.c.name)))


def _not_found(model: str) -> NotFound:
    return NotFound("binding_not_found", f"{model} is not bound to FHIR. PUT /models/{model}/fhir binds it.")
