"""The one page type."""

from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import Field
from typing_extensions import TypedDict

from service.schema import Schema
from service.store.database import Database

Item = TypeVar("Item")


class Paging(Schema):
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=10**9)


class Page(TypedDict, Generic[Item]):
    """Newest first. `total` counts the items of all pages."""

    items: list[Item]
    total: int
    limit: int
    offset: int


def page_of(database: Database, query: sa.Select[*tuple[Any, ...]], paging: Paging) -> Page[Any]:
    """The query must select `created_at` and `id`."""
    columns = query.selected_columns
    newest_first = query.order_by(columns.created_at.desc(), columns.id.desc())
    with database.reading() as connection:
        total = connection.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()
        rows = connection.execute(newest_first.limit(paging.limit).offset(paging.offset)).mappings()
        items = [{str(name): value for name, value in row.items()} for row in rows]
    return {"items": items, "total": total, "limit": paging.limit, "offset": paging.offset}
