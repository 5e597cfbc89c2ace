"""Predict."""

import asyncio
import codecs

from fastapi import Response

from service.api import loop_limits
from service.api.calls import JSON, Call, answer
from service.api.documentation import EXAMPLE_DATASET, EXAMPLE_MODEL, json_body
from service.api.routing import Needs, guarded_router
from service.api.screening import check_large_body
from service.errors import Conflict, Unusable
from service.modeling.predict.deadline import OutOfTime
from service.operations import predicting_rows
from service.operations.plain_requests import likely_model, parse_plain
from service.operations.predicting import (
    PredictRequest,
    PredictResponse,
    already_answered,
    first_answer,
    predict_patients,
)
from service.operations.predicting_large import outline_request, predict_large_body
from service.schema import parse_json, validated
from service.store.callers import caller
from service.store.models import Version
from service.store.new_predictions import Retry

router = guarded_router("Predict")

CSV = "text/csv"
EXAMPLE_SUBJECT = f"{EXAMPLE_MODEL}-patient"
FEWEST_BYTES_OF_MANY = 2**12
"""For a shorter body, `parse_plain` saves less than looking for its model costs."""
BODY = json_body(
    PredictRequest,
    stored_for_monitoring={
        "model": EXAMPLE_MODEL,
        "patients": [{"BDI": 1.2, "GLU": 1.4}],
        "subjects": [EXAMPLE_SUBJECT],
    },
    not_stored={"model": EXAMPLE_MODEL, "patients": [{"BDI": 1.2, "GLU": 1.4}]},
    explained={"model": EXAMPLE_MODEL, "patients": [{"BDI": 1.2, "GLU": 1.4}], "explain": True},
    a_dataset={"model": EXAMPLE_MODEL, "dataset": EXAMPLE_DATASET},
)
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string"},
    "description": "With `subjects`: a retry with the same key and body gets the first answer, and stores nothing.",
}


@router.post(
    "/predict",
    response_model=PredictResponse,
    openapi_extra=BODY | {"parameters": [IDEMPOTENCY_KEY]},
    responses={200: {"content": {CSV: {}}}},
)
@Needs("predict")
async def predict(call: Call) -> Response:
    """Each patient's probability of the event, with its interval and a label. A `dataset` can be answered as CSV."""
    if await call.is_large():
        outline = await call.offload(outline_request)
        if outline["has_patients"]:
            return await _predict_in_a_process(call, await call.model(outline["model"]), outline["has_subjects"])
        await call.offload(check_large_body)
    request, version = await _read(call)
    if version is None:
        return await _predict_dataset(call, request)
    n_patients, has_subjects = len(request.patients or ()), bool(request.subjects)
    if loop_limits.fits(n_patients, version, stored=has_subjects):
        try:
            return answer(await _predict_here(call, version, request, n_patients))
        except OutOfTime:
            pass
    del request  # The process parses the body anew, and the budget of memory counts only its bytes.
    return await _predict_in_a_process(call, version, has_subjects)


async def _read(call: Call) -> tuple[PredictRequest, Version | None]:
    """The request and, if it has patients, their model."""
    body = await call.body()
    if len(body) >= FEWEST_BYTES_OF_MANY and (version := call.model_at_hand(likely_model(body))):
        request = parse_plain(body, version)
        if request and await call.model(request.model) is version:
            return request, version
    request = validated(PredictRequest, parse_json(body))
    return request, None if request.patients is None else await call.model(request.model)


async def _predict_here(call: Call, version: Version, request: PredictRequest, n_patients: int) -> PredictResponse:
    services = call.services
    retry = Retry.of(call.header(b"idempotency-key"), await call.body()) if request.subjects else None
    try:
        is_few = n_patients <= min(loop_limits.FEW_PATIENTS, services.settings.max_patients)
        may_share = is_few and type(request.patients) is list
        scored = await services.batcher.predict(version, request) if may_share else None
        scored = scored or predict_patients(version, request, services.settings, loop_limits.deadline(n_patients))
        if request.subjects and not await services.recorder.save(scored.to_store(request.subjects, retry)):
            raise already_answered()
    except (Unusable, Conflict) as refusal:
        if retry is None:
            raise
        return await asyncio.to_thread(first_answer, services.database, retry, refusal)
    return scored.answer()


async def _predict_in_a_process(call: Call, version: Version, has_subjects: bool) -> Response:
    async with call.services.large_bodies.turn(stores=has_subjects):
        key = call.header(b"idempotency-key")
        written = await call.offload_answer(predict_large_body, version=version, idempotency_key=key)
    return written.response(200, JSON)


async def _predict_dataset(call: Call, request: PredictRequest) -> Response:
    caller.get().require("read")
    if call.header(b"accept").startswith(CSV):
        written = await call.run_directly(predicting_rows.predict_dataset_as_csv, request)
        # Without a byte order mark Excel takes UTF-8 for Windows-1252. Programs stumble over one, so ASCII has none.
        return written.response(200, CSV, prefix=b"" if written.is_ascii else codecs.BOM_UTF8)
    return await call.run(predicting_rows.predict_dataset, request)
