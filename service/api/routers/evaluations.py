"""Evaluate models, and read past evaluations."""

from typing import Annotated

from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from service.api.calls import JSON, Call, answer
from service.api.documentation import EXAMPLE_MODEL, examples
from service.api.routing import Needs, guarded_router
from service.operations.context import ModelReference
from service.operations.evaluations import EvaluationRequest, evaluate_model
from service.operations.long_results import read_long_evaluation
from service.store import evaluations
from service.store.evaluations import Evaluation, EvaluationEntry
from service.store.models import find_model
from service.store.paging import Page, Paging
from service.store.pieces import has_several_pieces
from service.store.tables import evaluation_row_pieces

router = guarded_router("Evaluate")

EXAMPLES = examples(
    leave_one_out={"model": EXAMPLE_MODEL},
    bootstrap={"model": EXAMPLE_MODEL, "method": "bootstrap"},
    curves={"model": EXAMPLE_MODEL, "method": "kfold", "include": ["roc", "calibration", "decision_curve"]},
)


class EvaluationQuery(Paging):
    model: ModelReference | None = None


@router.post("/evaluate", response_model=Evaluation)
@Needs("train", job=True)
async def evaluate(call: Call, body: Annotated[EvaluationRequest, EXAMPLES]) -> Response:
    """Judge a model on rows that it was not fitted to: by default, each row in turn."""
    return await call.run(evaluate_model, body)


@router.get("/evaluations", response_model=Page[EvaluationEntry])
@Needs("read")
def list_evaluations(call: Call, query: Annotated[EvaluationQuery, Query()]) -> Response:
    database = call.services.database
    model = None if query.model is None else find_model(database, query.model).id
    return answer(evaluations.list_evaluations(database, model, query))


@router.get("/evaluations/{evaluation}", response_model=Evaluation)
@Needs("read")
async def read_evaluation(call: Call, evaluation: str) -> Response:
    """As it was answered. Its `rows`, and all else about fewer than ten patients, go when their dataset does."""
    database = call.services.database
    if await run_in_threadpool(has_several_pieces, database, evaluation_row_pieces, evaluation=evaluation):
        return (await call.offload_answer(read_long_evaluation, evaluation=evaluation)).response(200, JSON)
    return answer(await run_in_threadpool(evaluations.find_evaluation, database, evaluation))


# Not in the page's last section, where deleting the model would already have removed it.
@router.delete("/evaluations/{evaluation}", status_code=204)
@Needs("train")
def delete_evaluation(call: Call, evaluation: str) -> None:
    evaluations.delete_evaluation(call.services.database, evaluation)
