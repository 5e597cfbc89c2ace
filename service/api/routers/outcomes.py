"""Stored predictions, their outcomes, and what they tell about a model."""

import asyncio
from typing import Annotated

from fastapi import Path, Query, Response
from typing_extensions import TypedDict

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_MODEL, ModelPath, examples
from service.api.routers.predict import EXAMPLE_SUBJECT
from service.api.routing import Needs, guarded_router
from service.operations import monitoring, outcomes
from service.operations.monitoring import ModelMonitoring, MonitoringQuery, MonitoringRequest, PredictionDatasetRequest
from service.operations.outcomes import OutcomeReport, PredictionQuery, RecordedOutcome, StoredPrediction, Subject
from service.store import predictions
from service.store.datasets import Dataset
from service.store.paging import Page

router = guarded_router("Outcomes")
deleting = guarded_router("Delete")

PredictionPath = Annotated[str, Path(description="The `id` that /predict gave.")]


class SubjectErasure(TypedDict):
    n_predictions: int


@router.get("/predictions", response_model=Page[StoredPrediction])
@Needs("read")
def list_predictions(call: Call, query: Annotated[PredictionQuery, Query()]) -> Response:
    """The predictions that were made with `subjects`."""
    return answer(outcomes.list_stored(call.services.database, query))


@router.get("/predictions/{prediction}", response_model=StoredPrediction)
@Needs("read")
def read_prediction(call: Call, prediction: PredictionPath) -> Response:
    """What was answered, the values that it rested on, and the outcome if it is known."""
    return answer(outcomes.read_stored(call.services.database, prediction))


@router.put("/predictions/{prediction}/outcome", response_model=RecordedOutcome)
@Needs("predict")
async def record_outcome(
    call: Call, prediction: PredictionPath, body: Annotated[OutcomeReport, examples(event={"value": 1})]
) -> Response:
    """Say what happened to the patient. A later call corrects an earlier one."""
    database = call.services.database
    row = await asyncio.to_thread(predictions.find_prediction, database, prediction)
    version = await call.model(row["model"])
    return answer(await asyncio.to_thread(outcomes.record_outcome, database, version, prediction, body))


@router.get("/models/{model}/monitoring", response_model=ModelMonitoring)
@Needs("read")
async def monitor_model(call: Call, model: ModelPath, query: Annotated[MonitoringQuery, Query()]) -> Response:
    """Volume, drift from the training data, and discrimination and calibration, in all and by period."""
    return await call.run(monitoring.monitor_model, MonitoringRequest(model=model, **dict(query)))


@router.post("/datasets/from-predictions", status_code=201, response_model=Dataset)
@Needs("train")
async def dataset_from_predictions(
    call: Call,
    body: Annotated[PredictionDatasetRequest, examples(pending_too={"model": EXAMPLE_MODEL, "include_pending": True})],
) -> Response:
    """Turn a version's predictions and their outcomes into a dataset, to evaluate or recalibrate it on."""
    return await call.run(monitoring.dataset_from_predictions, body, 201)


@deleting.delete("/subjects/{subject:path}")
@Needs("train")
def erase_subject(
    call: Call, subject: Annotated[Subject, Path(openapi_examples={"subject": {"value": EXAMPLE_SUBJECT}})]
) -> SubjectErasure:
    """Erase a subject's predictions and outcomes, of every model."""
    return {"n_predictions": predictions.erase_subject(call.services.database, subject)}
