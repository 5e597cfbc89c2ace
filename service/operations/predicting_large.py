"""Answer a `/predict` that would hold up the event loop. These run in a process for large bodies."""

from contextlib import suppress
from typing import Annotated

import msgspec
from typing_extensions import TypedDict

from service.errors import Conflict, Unusable
from service.operations.context import Context
from service.operations.plain_requests import parse_plain
from service.operations.predicting import (
    PredictRequest,
    PredictResponse,
    already_answered,
    first_answer,
    predict_patients,
)
from service.schema import parse_json, validated
from service.store.models import LONGEST_REFERENCE, Version
from service.store.new_predictions import Retry, save_calls

NULL = msgspec.Raw(b"null")


class Outline(TypedDict):
    """What the server must know of a request to pass it on."""

    model: str
    has_patients: bool
    has_subjects: bool


class _Envelope(msgspec.Struct):
    """A request whose other fields are skipped, which is quick and takes no memory."""

    model: Annotated[str, msgspec.Meta(max_length=LONGEST_REFERENCE)]
    patients: msgspec.Raw
    dataset: None = None
    subjects: msgspec.Raw = NULL


def outline_request(context: Context, body: bytes) -> Outline:
    with suppress(ValueError, RecursionError):
        envelope = msgspec.json.decode(body, type=_Envelope)
        return Outline(model=envelope.model, has_patients=True, has_subjects=envelope.subjects != NULL)
    request = validated(PredictRequest, parse_json(body))
    model = request.model[:LONGEST_REFERENCE]
    return Outline(model=model, has_patients=request.dataset is None, has_subjects=bool(request.subjects))


def predict_large_body(context: Context, body: bytes, version: Version, idempotency_key: str) -> PredictResponse:
    request = parse_plain(body, version) or validated(PredictRequest, parse_json(body))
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
