"""Predict."""

import asyncio

from fastapi import Response

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_DATASET, EXAMPLE_MODEL, json_body
from service.api.routing import Needs, guarded_router
from service.errors import Unusable
from service.operations import predicting, predicting_rows
from service.operations.outcomes import Retry, replayed
from service.operations.predicting import Predicted, Predicting
from service.schema import validated
from service.store.callers import caller
from service.store.predictions import find_call
from service.store.recorder import recorder_of

router = guarded_router("Predict")

CSV = "text/csv"
EXAMPLE_SUBJECT = "example-1"
MOST_PATIENTS_ON_THE_LOOP = 2000
BODY = json_body(
    Predicting,
    one_patient={"model": EXAMPLE_MODEL, "patients": [{"BDI": 1.2, "GLU": 1.4}]},
    explained={"model": EXAMPLE_MODEL, "patients": [{"BDI": 1.2, "GLU": 1.4}], "explain": True},
    stored={"model": EXAMPLE_MODEL, "patients": [{"BDI": 1.2, "GLU": 1.4}], "subjects": [EXAMPLE_SUBJECT]},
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
    response_model=Predicted,
    openapi_extra=BODY | {"parameters": [IDEMPOTENCY_KEY]},
    responses={200: {"content": {CSV: {}}}},
)
@Needs("predict")
async def predict(call: Call) -> Response:
    """Each patient's probability of the event, with its interval and a label. A `dataset` can be answered as CSV."""
    request = validated(Predicting, await call.json())
    if request.patients is None:
        caller.get().require("read")
        if call.headers.get("accept", "").startswith(CSV):
            return await call.run(predicting_rows.predict_dataset_as_csv, request, media_type=CSV)
        return await call.run(predicting_rows.predict_dataset, request)
    key = call.headers.get("idempotency-key") if request.subjects else None
    retry = Retry.of(caller.get().key, key, await call.body()) if key else None
    version, limits, database = await call.model(request.model), call.services.settings, call.services.database
    try:
        if len(request.patients) > MOST_PATIENTS_ON_THE_LOOP:
            predicted, rows = await asyncio.to_thread(predicting.predict_patients, version, request, limits, retry)
        else:
            predicted, rows = predicting.predict_patients(version, request, limits, retry)
    except Unusable:
        # The first attempt may have been answered by a version that took other values.
        if not (retry and (stored := await asyncio.to_thread(find_call, database, retry.key))):
            raise
    else:
        if not rows or (stored := await recorder_of(database).save(rows)) is rows:
            return answer(predicted)
    assert retry
    found = replayed(stored, retry)
    return answer(predicting.predicted(await call.model(stored[0]["model"]), stored[0]["threshold"], found))
