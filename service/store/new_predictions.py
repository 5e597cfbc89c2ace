"""Store the predictions that calls made for subjects, and find a call again when it is retried."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Self

import sqlalchemy as sa

from service.modeling.predict.prediction import Prediction
from service.schema import to_json
from service.stats.arrays import Floats
from service.store.callers import Caller, caller
from service.store.database import Database, audit_entry
from service.store.tables import audit, predictions

INSERT, AUDIT = predictions.insert(), audit.insert()
KNOWN_KEYS = (
    sa.select(predictions.c.retry_key)
    .where(predictions.c.retry_key.in_(sa.bindparam("keys", expanding=True)))
    .distinct()
)
ANSWERED = sa.select(*predictions.c["model", "threshold", "retry_body", "result"]).order_by(predictions.c.position)
ROWS_PER_INSERT = 2000


@dataclass(frozen=True)
class Retry:
    """Digests that tell a call's retries from other calls. Neither gives away the key or the body."""

    key: str
    body: str

    @classmethod
    def of(cls, idempotency_key: str, body: bytes) -> Self | None:
        """For the present caller. None if the key is empty."""
        if not idempotency_key:
            return None
        digest = hashlib.sha256(to_json([caller.get().key, idempotency_key]))
        key = digest.hexdigest()
        digest.update(body)
        return cls(key, digest.hexdigest())


@dataclass(slots=True)
class NewPredictions:
    """What one call stores. `values` are the coded inputs, (inputs, n). Making it gives each prediction its `id`."""

    model: str
    subjects: Sequence[str]
    values: Floats
    logits: Floats
    threshold: float
    predictions: list[Prediction]
    retry: Retry | None = None
    caller: Caller = field(default_factory=caller.get)
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        # The time comes first, so that new ids go to the end of their index.
        stem = f"pr_{int(self.created_at.timestamp() * 1000):012x}"
        for prediction in self.predictions:
            prediction["id"] = stem + secrets.token_hex(10)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Made as they are needed, since all the rows of a large call would take hundreds of megabytes."""
        inputs = self.values.T.astype("<f8", order="C")
        shared = {
            "model": self.model,
            "created_at": self.created_at,
            "threshold": self.threshold,
            "retry_key": self.retry and self.retry.key,
            "retry_body": self.retry and self.retry.body,
        }
        for position, (subject, logit) in enumerate(zip(self.subjects, self.logits.tolist(), strict=True)):
            prediction = self.predictions[position]
            yield shared | {
                "id": prediction["id"],
                "subject": subject,
                "inputs": inputs[position].tobytes(),
                "logit": logit,
                "result": to_json(prediction),
                "position": position,
            }


def save_calls(database: Database, calls: Sequence[NewPredictions]) -> list[bool]:
    """In one transaction. Says of each call whether it was stored, which it is not if its retry key is known."""
    with database.bookkeeping() as connection:
        keys = [call.retry.key for call in calls if call.retry]
        known = set(connection.scalars(KNOWN_KEYS, {"keys": keys}) if keys else ())
        are_new = []
        for call in calls:
            are_new.append(call.retry is None or call.retry.key not in known)
            if call.retry:
                known.add(call.retry.key)
        new = [call for call, is_new in zip(calls, are_new, strict=True) if is_new]
        rows = (row for call in new for row in call.rows())
        while some := list(islice(rows, ROWS_PER_INSERT)):
            connection.execute(INSERT, some)
        if new:
            connection.execute(AUDIT, [audit_entry(call.caller, "write", call.model) for call in new])
    return are_new


def find_answered(database: Database, retry: Retry) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The stored predictions of the call that had this retry key, in the order of its patients."""
    with database.reading() as connection:
        return connection.execute(ANSWERED.where(predictions.c.retry_key == retry.key)).all()
