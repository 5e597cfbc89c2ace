"""List the CDS Hooks services, and take the feedback on their cards."""

from contextlib import suppress

from service.errors import NotFound
from service.fhir.cards import service_of, version_of
from service.fhir.elements import Element
from service.fhir.hooks import Feedback
from service.operations.bindings import find_bound
from service.store.bindings import live_and_bound
from service.store.database import Database
from service.store.feedback import CardDecision, save_decisions


def discover(database: Database, _: None) -> Element:
    """A service for each live version that has a binding."""
    services = []
    for reference in live_and_bound(database):
        with suppress(NotFound):  # It was withdrawn just now.
            services.append(service_of(find_bound(database, reference)))
    return {"services": services}


def take_feedback(database: Database, name: str, sent: Feedback) -> None:
    """Feedback on a card that no existing version made is dropped."""
    decisions = [
        CardDecision(
            model=f"{name}@{version_of(own.card)}",
            card=own.card.lower(),
            outcome=own.outcome,
            reason=own.override_reason.reason.code if own.override_reason and own.override_reason.reason else None,
            decided_at=own.outcome_timestamp,
        )
        for own in sent.feedback
    ]
    save_decisions(database, decisions)
