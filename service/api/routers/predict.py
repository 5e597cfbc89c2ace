"""Predict."""

import asyncio

from fastapi import Response
from pydantic import ValidationError

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_DATASET, EXAMPLE_MODEL, json_body
from service.api.problems import invalid_request
from service.api.routing import Needs, guarded_router
from service.operations import predicting
from service.operations.predicting import Predicted, Predicting

router = guarded_router("Predict")

CSV = "text/csv"
MOST_PATIENTS_ON_THE_LOOP = 2000
BODY = json_body(
    Predicting,
    one_patient={"model": EXAMPLE_MODEL, "patients": [{"BDI": 1.2, "GLU": 1.4}]},
    explained={"model": EXAMPLE_MODEL, "patients": [{"BDI": 1.2, "GLU": 1.4}], "explain": True},
    a_dataset={"model": EXAMPLE_MODEL, "dataset": EXAMPLE_DATASET},
)


@router.post("/predict", response_model=Predicted, openapi_extra=BODY, responses={200: {"content": {CSV: {}}}})
@Needs("predict")
async def predict(call: Call) -> Response:
    """Each patient's probability of the event, with its interval and a label. A `dataset` can be answered as CSV."""
    try:
        request = Predicting.model_validate(await call.json())
    except ValidationError as invalid:
        raise invalid_request(invalid.errors()) from invalid
    if request.patients is None:
        if CSV in call.headers.get("accept", ""):
            return await call.run(predicting.predict_dataset_as_csv, request, media_type=CSV)
        return await call.run(predicting.predict_dataset, request)
    version, limits = await call.model(request.model), call.services.settings
    if len(request.patients) > MOST_PATIENTS_ON_THE_LOOP:
        return answer(await asyncio.to_thread(predicting.predict_patients, version, request, limits))
    return answer(predicting.predict_patients(version, request, limits))
