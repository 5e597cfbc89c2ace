"""Answer a record system: in the server itself, or in a process for large bodies, which is sent the model."""

from dataclasses import dataclass

from service.errors import Unusable
from service.fhir.assessment import Assessment, assess
from service.fhir.binding import BoundModel
from service.fhir.cards import no_risk_card, risk_card
from service.fhir.elements import Element, text
from service.fhir.gathering import gather_record
from service.fhir.hooks import Hook
from service.fhir.moments import read_as_of
from service.fhir.parameters import read_options, read_parameters
from service.fhir.resources import risk_assessment
from service.operations.context import Context
from service.operations.outcomes import LONGEST_SUBJECT
from service.schema import parse_json, validated
from service.settings import Settings
from service.store.models import LONGEST_REFERENCE
from service.store.new_predictions import NewPredictions, save_calls

QueryPairs = list[tuple[str, str]]


@dataclass(frozen=True)
class RecordSystemAnswer:
    """`to_store` must be on disk before `content` is sent."""

    content: Element
    to_store: NewPredictions | None = None


def answer_bundle(bound: BoundModel, query: QueryPairs, body: Element, settings: Settings) -> RecordSystemAnswer:
    """A RiskAssessment."""
    given = read_parameters(query, body)
    found = assess(bound, given.record, given.as_of, given.extrapolate)
    to_store = _to_store(found)
    return RecordSystemAnswer(risk_assessment(found, settings), to_store)


async def answer_hook(bound: BoundModel, body: object, settings: Settings, budget: int) -> RecordSystemAnswer:
    """One card. Raises `OverBudget` once it has fetched `budget` bytes."""
    now = read_as_of(None)
    record = await gather_record(bound.binding, validated(Hook, body), now, settings, budget)
    try:
        found = assess(bound, record, now, extrapolate=False)
    except Unusable as refusal:
        return RecordSystemAnswer({"cards": [no_risk_card(bound, refusal)]})
    to_store = _to_store(found)
    return RecordSystemAnswer({"cards": [risk_card(found, settings)]}, to_store)


def model_of_large_bundle(context: Context, body: bytes, query: QueryPairs) -> str:
    options, _ = read_options(query, parse_json(body))
    return options["model"][:LONGEST_REFERENCE]


def answer_large_bundle(context: Context, body: bytes, bound: BoundModel, query: QueryPairs) -> Element:
    return _stored(context, answer_bundle(bound, query, parse_json(body), context.settings))


async def answer_large_hook(context: Context, body: bytes, bound: BoundModel) -> Element:
    settings = context.settings
    return _stored(context, await answer_hook(bound, parse_json(body), settings, settings.max_json_bytes))


def _to_store(found: Assessment) -> NewPredictions | None:
    """What a binding with `store` keeps. It gives the prediction its id."""
    if not found.bound.binding.store:
        return None
    subject = text(found.patient.resource, "id")
    if not (0 < len(subject) <= LONGEST_SUBJECT and subject.isprintable()):
        detail = f"The binding stores predictions, so the Patient needs an `id` of up to {LONGEST_SUBJECT} characters."
        raise Unusable("no_patient_id", detail)
    threshold = found.bound.model.summary.threshold
    return NewPredictions(found.bound.id, [subject], found.values, found.logit, threshold, [found.prediction])


def _stored(context: Context, answer: RecordSystemAnswer) -> Element:
    if answer.to_store:
        save_calls(context.database, [answer.to_store])
    return answer.content
