"""Evaluations. Their per-row results last only as long as the dataset."""

from datetime import UTC, datetime
from typing import Any, NotRequired, cast

import orjson
import sqlalchemy as sa
from typing_extensions import TypedDict

from service.errors import NotFound, shown
from service.modeling.validate.evaluation import Findings, Method, Row
from service.schema import to_json
from service.store.audit import disclose
from service.store.callers import concerns
from service.store.database import Database, new_id
from service.store.jobs import erase_copy
from service.store.paging import Page, Paging, page_of
from service.store.tables import evaluation_rows, evaluations


class _Identity(TypedDict):
    id: str
    model: str
    dataset: str
    created_at: datetime


class EvaluationEntry(_Identity):
    method: Method


class Evaluation(_Identity, Findings):
    rows: NotRequired[list[Row] | None]


def save_evaluation(
    database: Database, model: str, dataset: str, findings: Findings, rows: list[Row] | None
) -> Evaluation:
    identity = _Identity(id=new_id("ev"), model=model, dataset=dataset, created_at=datetime.now(UTC))
    content = None if rows is None else to_json(rows)
    if rows is not None:
        disclose(database, dataset)
    concerns(identity["id"])
    with database.writing() as connection:
        connection.execute(evaluations.insert(), {**identity, "method": findings["method"], "findings": findings})
        if content is not None:
            row = {"evaluation": identity["id"], "dataset": dataset, "content": content}
            connection.execute(evaluation_rows.insert(), row)
    return _assembled(identity, findings, content)


def find_evaluation(database: Database, evaluation_id: str) -> Evaluation:
    query = sa.select(evaluations, evaluation_rows.c.content).outerjoin(evaluation_rows)
    with database.reading() as connection:
        row = connection.execute(query.where(evaluations.c.id == evaluation_id)).first()
    if row is None:
        raise _not_found(evaluation_id)
    if row.content is not None:
        disclose(database, row.dataset)
    identity = _Identity(id=row.id, model=row.model, dataset=row.dataset, created_at=row.created_at)
    return _assembled(identity, row.findings, row.content)


def findings_of(database: Database, model: str, evaluation_id: str | None = None) -> list[Evaluation]:
    """A model's newest evaluations, or the one with this id. They come without rows."""
    wanted = {"model": model} if evaluation_id is None else {"model": model, "id": evaluation_id}
    query = sa.select(evaluations).filter_by(**wanted)
    found = page_of(database, query, Paging(limit=200))["items"]
    return [cast(Evaluation, row.pop("findings") | row) for row in found]


def list_evaluations(database: Database, model: str | None, paging: Paging) -> Page[EvaluationEntry]:
    query = sa.select(*evaluations.c["id", "model", "dataset", "method", "created_at"])
    return page_of(database, query if model is None else query.where(evaluations.c.model == model), paging)


def delete_evaluation(database: Database, evaluation_id: str) -> None:
    with database.erasing() as connection:
        if not connection.execute(evaluations.delete().where(evaluations.c.id == evaluation_id)).rowcount:
            raise _not_found(evaluation_id)
        erase_copy(connection, evaluation_id)


def _assembled(identity: _Identity, findings: Findings, content: bytes | None) -> Evaluation:
    evaluation = cast(Evaluation, {**identity, **findings})
    if content is not None:
        evaluation["rows"] = cast(Any, orjson.Fragment(content))  # Already JSON, and perhaps millions long.
    elif findings["method"] == "bootstrap":
        evaluation["rows"] = None
    return evaluation


def _not_found(evaluation_id: str) -> NotFound:
    detail = f"There is no evaluation {shown(evaluation_id)}. GET /evaluations lists those that exist."
    return NotFound("evaluation_not_found", detail)
