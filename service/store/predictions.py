"""Predictions that were made for a subject, and their outcomes."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, cast

import numpy as np
import sqlalchemy as sa
from typing_extensions import TypedDict

from service.errors import NotFound, shown
from service.modeling.validate.history import History
from service.store.database import Database
from service.store.paging import Page, Paging, page_of
from service.store.tables import predictions

HISTORY = sa.select(*predictions.c["subject", "created_at", "inputs", "logit", "had_event"])
ROWS_AT_ONCE = 20_000


class PredictionRow(TypedDict):
    """`position` is the patient's place in the call."""

    id: str
    model: str
    subject: str
    created_at: datetime
    inputs: bytes
    logit: float
    threshold: float
    result: bytes
    had_event: bool | None
    outcome_at: datetime | None
    position: int
    retry_key: str | None
    retry_body: str | None


@dataclass(frozen=True)
class Selection:
    """One version's predictions, from `since` to `until`."""

    model: str
    since: datetime | None
    until: datetime | None

    def where(self, model: sa.Column[str], moment: sa.Column[datetime]) -> sa.ColumnElement[bool]:
        return sa.and_(
            model == self.model,
            sa.true() if self.since is None else moment >= self.since,
            sa.true() if self.until is None else moment <= self.until,
        )


def find_prediction(database: Database, prediction_id: str) -> PredictionRow:
    with database.reading() as connection:
        row = connection.execute(predictions.select().where(predictions.c.id == prediction_id)).mappings().first()
    if row is None:
        raise _not_found(prediction_id)
    return cast(PredictionRow, row)


def list_predictions(database: Database, model: str | None, subject: str | None, paging: Paging) -> Page[PredictionRow]:
    given = {name: value for name, value in {"model": model, "subject": subject}.items() if value is not None}
    return page_of(database, predictions.select().filter_by(**given), paging)


def set_outcome(database: Database, prediction_id: str, had_event: bool | None) -> None:
    values = {"had_event": had_event, "outcome_at": None if had_event is None else datetime.now(UTC)}
    with database.writing() as connection:
        if not connection.execute(predictions.update().where(predictions.c.id == prediction_id), values).rowcount:
            raise _not_found(prediction_id)


def erase_subject(database: Database, subject: str) -> int:
    """The other predictions of their calls lose the digest of the body, which held the subject's values too."""
    is_theirs = predictions.c.subject == subject
    calls = sa.select(predictions.c.retry_key).where(is_theirs)
    with database.erasing() as connection:
        connection.execute(predictions.update().where(predictions.c.retry_key.in_(calls)), {"retry_body": None})
        return connection.execute(predictions.delete().where(is_theirs)).rowcount


def count_predictions(database: Database, selection: Selection) -> int:
    with database.reading() as connection:
        return connection.execute(sa.select(sa.func.count()).where(_chosen(selection))).scalar_one()


def read_history(database: Database, selection: Selection, n_inputs: int) -> History:
    """Oldest first."""
    query = HISTORY.where(_chosen(selection)).order_by(predictions.c.created_at, predictions.c.position)
    numbers: dict[str, int] = {}
    subjects, days, inputs, logits, events = list[int](), list[int](), bytearray(), list[float](), list[Any]()
    with database.reading() as connection:
        for rows in connection.execution_options(yield_per=ROWS_AT_ONCE).execute(query).partitions():
            names, moments, cells, own_logits, own_events = zip(*rows, strict=True)
            subjects += [numbers.setdefault(name, len(numbers)) for name in names]
            days += map(datetime.toordinal, moments)
            inputs += b"".join(cells)
            logits += own_logits
            events += own_events
    return History(
        np.array(subjects, np.intp),
        np.datetime64("0000-12-31") + np.array(days, np.int64),
        np.frombuffer(inputs, "<f8").reshape(len(logits), n_inputs).T,
        np.array(logits, float),
        np.array(events, float),
    )


def _chosen(selection: Selection) -> sa.ColumnElement[bool]:
    return selection.where(predictions.c.model, predictions.c.created_at)


def _not_found(prediction_id: str) -> NotFound:
    detail = f"There is no prediction {shown(prediction_id)}. Only those made with `subjects` are kept."
    return NotFound("prediction_not_found", detail)
