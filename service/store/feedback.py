"""What clinicians did with CDS Hooks cards."""

from collections import Counter
from datetime import datetime

import sqlalchemy as sa
from typing_extensions import TypedDict

from service.store.database import Database
from service.store.predictions import Selection
from service.store.tables import Timestamp, card_feedback, models

KEEP_LATEST = sa.text(
    "INSERT INTO card_feedback (model, card, outcome, reason, decided_at) "
    "VALUES (:model, :card, :outcome, :reason, :decided_at) ON CONFLICT (model, card) DO UPDATE SET "
    "outcome = excluded.outcome, reason = excluded.reason, decided_at = excluded.decided_at "
    "WHERE excluded.decided_at > card_feedback.decided_at"
).bindparams(sa.bindparam("decided_at", type_=Timestamp))


class CardDecision(TypedDict):
    model: str
    card: str
    outcome: str
    reason: str | None
    decided_at: datetime


class CardCounts(TypedDict):
    accepted: int
    overridden: int
    override_reasons: dict[str, int]


def save_decisions(database: Database, decisions: list[CardDecision]) -> None:
    """Clients repeat themselves, so each card keeps only its latest decision."""
    in_lock_order = sorted(decisions, key=lambda decision: decision["card"])
    with database.writing() as connection:
        known = set(connection.scalars(sa.select(models.c.id).where(models.c.id.in_({d["model"] for d in decisions}))))
        if kept := [decision for decision in in_lock_order if decision["model"] in known]:
            connection.execute(KEEP_LATEST, kept)


def count_decisions(database: Database, selection: Selection) -> CardCounts:
    kind = card_feedback.c.outcome, card_feedback.c.reason
    chosen = selection.where(card_feedback.c.model, card_feedback.c.decided_at)
    outcomes, reasons = Counter[str](), Counter[str]()
    with database.reading() as connection:
        for outcome, reason, count in connection.execute(
            sa.select(*kind, sa.func.count()).where(chosen).group_by(*kind)
        ):
            outcomes[outcome] += count
            if reason and outcome == "overridden":
                reasons[reason] += count
    return CardCounts(accepted=outcomes["accepted"], overridden=outcomes["overridden"], override_reasons=dict(reasons))
