"""Evaluations. What describes fewer than ten patients is kept apart, audited when read, and deleted with its dataset.

That is each row's risk, and an evaluation's `details`: fields that take the place of its own when it is read.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NotRequired, cast

import orjson
import sqlalchemy as sa
from typing_extensions import TypedDict

from service.errors import NotFound, shown
from service.modeling.validate.evaluation import EvaluationResult, RowRisk
from service.modeling.validate.plan import EvaluationMethod
from service.schema import to_json
from service.settings import SMALLEST_GROUP
from service.store.audit import disclose
from service.store.callers import concerns
from service.store.database import Database, new_id
from service.store.jobs import erase_copy
from service.store.paging import Page, Paging, page_of
from service.store.pieces import read_pieces, save_pieces
from service.store.tables import evaluation_details, evaluation_row_pieces, evaluations

ROWS_AT_ONCE = 20_000

SAID_OF_ANY_SAMPLE = frozenset(
    {"method", "auc_method", "outcome", "event", "horizon", "threshold", "newer_version", "folds"}
    | {"n_rows", "n_events", "n_dropped", "n_patients", "flow"}
)


class _Identity(TypedDict):
    id: str
    model: str
    dataset: str
    created_at: datetime


class EvaluationEntry(_Identity):
    method: EvaluationMethod


class Evaluation(_Identity, EvaluationResult):
    rows: NotRequired[list[RowRisk] | None]


def save_evaluation(
    database: Database, model: str, dataset: str, result: EvaluationResult, rows: Iterator[RowRisk] | None
) -> Evaluation:
    identity = _Identity(id=new_id("ev"), model=model, dataset=dataset, created_at=datetime.now(UTC))
    is_of_few = result["n_patients"] < SMALLEST_GROUP
    if rows is not None or is_of_few:
        disclose(database, dataset)
    content = b"" if rows is None else _as_json(rows)
    concerns(identity["id"])
    owners = {"evaluation": identity["id"], "dataset": dataset}
    with database.writing() as connection:
        lasting = _without_figures(result) if is_of_few else result
        connection.execute(evaluations.insert(), {**identity, "method": result["method"], "findings": lasting})
        if is_of_few:
            connection.execute(evaluation_details.insert(), {**owners, "details": result})
        save_pieces(connection, evaluation_row_pieces, content, **owners)
    return _assembled(identity, result, content)


def find_evaluation(database: Database, evaluation_id: str) -> Evaluation:
    query = sa.select(evaluations, evaluation_details.c.details).outerjoin(evaluation_details)
    with database.reading() as connection:
        row = connection.execute(query.where(evaluations.c.id == evaluation_id)).first()
        content = read_pieces(connection, evaluation_row_pieces, evaluation=evaluation_id)
    if row is None:
        raise _not_found(evaluation_id)
    if content or row.details:
        disclose(database, row.dataset)
    identity = _Identity(id=row.id, model=row.model, dataset=row.dataset, created_at=row.created_at)
    return _assembled(identity, row.findings | (row.details or {}), content)


def findings_of(database: Database, model: str, evaluation_id: str | None = None) -> list[Evaluation]:
    """A model's newest evaluations, or the one with this id. They come without rows.

    Only one that is asked for by its id has its details, and that read is audited.
    """
    wanted = {"model": model} if evaluation_id is None else {"model": model, "id": evaluation_id}
    page = page_of(database, sa.select(evaluations).filter_by(**wanted), Paging(limit=200))
    found = [cast(Evaluation, row.pop("findings") | row) for row in page["items"]]
    if found and evaluation_id is not None:
        with database.reading() as connection:
            details = connection.scalar(sa.select(evaluation_details.c.details).filter_by(evaluation=evaluation_id))
        if details:
            disclose(database, found[0]["dataset"])
            found[0].update(details)
    return found


def list_evaluations(database: Database, model: str | None, paging: Paging) -> Page[EvaluationEntry]:
    query = sa.select(*evaluations.c["id", "model", "dataset", "method", "created_at"])
    return page_of(database, query if model is None else query.where(evaluations.c.model == model), paging)


def delete_evaluation(database: Database, evaluation_id: str) -> None:
    with database.erasing() as connection:
        if not connection.execute(evaluations.delete().where(evaluations.c.id == evaluation_id)).rowcount:
            raise _not_found(evaluation_id)
        erase_copy(connection, evaluation_id)


def _as_json(rows: Iterator[RowRisk]) -> bytes:
    parts = [b"["]
    while some := list(islice(rows, ROWS_AT_ONCE)):
        parts += [to_json(some)[1:-1], b","]
    return b"".join([*parts[:-1], b"]"])


def _without_figures(result: EvaluationResult) -> dict[str, object]:
    kept = {name: value for name, value in result.items() if name in SAID_OF_ANY_SAMPLE}
    warnings = [notice for notice in result["warnings"] if notice.code != "one_sided_threshold"]
    return kept | {
        "confusion": None,
        "metrics": dict.fromkeys(result["metrics"]),
        "intervals": {},
        "warnings": warnings,
    }


def _assembled(identity: _Identity, result: EvaluationResult, content: bytes) -> Evaluation:
    evaluation = cast(Evaluation, {**identity, **result})
    if content:
        evaluation["rows"] = cast(Any, orjson.Fragment(content))  # Already JSON, and perhaps millions long.
    elif result["method"] == "bootstrap":
        evaluation["rows"] = None
    return evaluation


def _not_found(evaluation_id: str) -> NotFound:
    detail = f"There is no evaluation {shown(evaluation_id)}. GET /evaluations lists those that exist."
    return NotFound("evaluation_not_found", detail)
