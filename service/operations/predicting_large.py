"""Answer a `/predict` that would hold up the event loop. These run in a process for large bodies."""

from typing_extensions import TypedDict

from service.errors import Conflict, Unusable
from service.operations.context import Context
from service.operations.predicting import Predicted, Predicting, already_answered, first_answer, predict_patients
from service.schema import parse_json, validated
from service.store.models import Version
from service.store.new_predictions import Retry, save_calls


class Outline(TypedDict):
    """What the server must know of a request to pass it on."""

    model: str
    has_patients: bool
    has_subjects: bool


def outline_request(context: Context, body: bytes) -> Outline:
    request = validated(Predicting, parse_json(body))
    # No model has so long a name, and the server need not be sent megabytes to learn that.
    return Outline(model=request.model[:200], has_patients=request.dataset is None, has_subjects=bool(request.subjects))


def predict_large_body(context: Context, body: bytes, version: Version, idempotency_key: str) -> Predicted:
    request = validated(Predicting, parse_json(body))
    retry = Retry.of(idempotency_key, body) if request.subjects else None
    try:
        scored = predict_patients(version, request, context.settings)
        if request.subjects and save_calls(context.database, [scored.to_store(request.subjects, retry)]) != [True]:
            raise already_answered()
    except (Unusable, Conflict) as refusal:
        if retry is None:
            raise
        return first_answer(context.database, retry, refusal)
    return scored.answer()
