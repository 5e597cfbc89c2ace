"""Answer a record system: in the server itself, or in the pool where reading a large body would hold others up."""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from service.errors import Unusable
from service.fhir.assessment import assess
from service.fhir.binding import Binding, Bound
from service.fhir.cards import no_risk_card, risk_card, service_of, version_of
from service.fhir.elements import Node, read_as_of
from service.fhir.gathering import gather_record
from service.fhir.hooks import Feedback, Hook
from service.fhir.parameters import Inputs, read_inputs
from service.fhir.resources import risk_assessment
from service.operations.bindings import find_bound
from service.operations.context import Context, OnModel
from service.schema import Schema, parse_json, validated
from service.settings import Settings
from service.store.bindings import live_bindings
from service.store.database import Database
from service.store.feedback import Decision, save_decisions


class LargeBundle(Schema):
    query: list[tuple[str, str]]
    body: str


class LargeHook(OnModel):
    body: str


def assess_inputs(bound: Bound, inputs: Inputs, settings: Settings) -> Node:
    return risk_assessment(assess(bound, inputs.record, inputs.as_of, inputs.extrapolate), settings)


def assess_large_bundle(context: Context, request: LargeBundle) -> Node:
    with _uncollected():
        inputs = read_inputs(request.query, parse_json(request.body.encode()))
        return assess_inputs(find_bound(context.database, inputs.model), inputs, context.settings)


async def answer_hook(bound: Bound, body: Any, settings: Settings) -> Node:
    record = await gather_record(bound.binding, validated(Hook, body), settings)
    try:
        return {"cards": [risk_card(assess(bound, record, read_as_of(None), extrapolate=False), settings)]}
    except Unusable as refusal:
        return {"cards": [no_risk_card(bound, refusal)]}


def answer_large_hook(context: Context, request: LargeHook) -> Node:
    bound = find_bound(context.database, request.model)
    with _uncollected():
        return asyncio.run(answer_hook(bound, parse_json(request.body.encode()), context.settings))


def discover(database: Database, _: None) -> Node:
    live = live_bindings(database)
    return {"services": [service_of(name, version, Binding(**document)) for name, version, document in live]}


def take_feedback(database: Database, name: str, sent: Feedback) -> None:
    """Feedback on a card that no existing version made is dropped."""
    decisions = [
        Decision(
            model=f"{name}@{version_of(own.card)}",
            card=own.card.lower(),
            outcome=own.outcome,
            reason=own.override_reason.reason.code if own.override_reason and own.override_reason.reason else None,
            decided_at=own.outcome_timestamp,
        )
        for own in sent.feedback
    ]
    save_decisions(database, decisions)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Parsed JSON has no cycles, and searching a large Bundle for them takes as long as parsing it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
