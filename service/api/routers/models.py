"""Train, import, read, promote and delete models."""

import asyncio
from typing import Annotated

from fastapi import Path, Query, Response

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_DATASET, EXAMPLE_MODEL, ModelPath, examples
from service.api.routing import Needs, guarded_router
from service.modeling.explore.terms import TermTests
from service.modeling.fit.revising import Revision
from service.modeling.fit.training import recipe_of
from service.modeling.spec.model import Trace
from service.operations import exporting
from service.operations import models as operations
from service.operations.context import OnModel
from service.operations.exporting import EquationOrExport, ExportedModel
from service.operations.model_answers import ModelRead, describe
from service.operations.models import (
    ModelName,
    ModelRecalibrationRequest,
    ModelRevisionRequest,
    Promotion,
    RecalibrationRequest,
    TrainingRequest,
)
from service.store import models
from service.store.models import ModelEntry
from service.store.paging import Page, Paging

router = guarded_router("Models")
understanding = guarded_router("Understand")
deleting = guarded_router("Delete")

TRAINING = {"dataset": EXAMPLE_DATASET, "outcome": "RES", "name": EXAMPLE_MODEL}
CURVED = TRAINING | {"name": f"{EXAMPLE_MODEL}-curved", "splines": {"BDI": 3}}
EQUATION = {
    "name": f"{EXAMPLE_MODEL}-published",
    "outcome": "RES",
    "coefficients": {"(Intercept)": 4.0, "BDI": -2.0, "GLU": -1.5},
    "ranges": {"BDI": [-1, 4], "GLU": [-1, 4]},
}
REVISION = {"threshold": 0.4, "labels": {"BDI": "Depression score", "RES": "Response to therapy"}}
# The examples that make a new version use this model, since the other one can be deleted only while it has one.
ImportedModelPath = Annotated[str, Path(openapi_examples={"imported": {"value": EQUATION["name"]}})]


class ModelQuery(Paging):
    name: ModelName | None = None
    """Only this name's versions."""


@router.post("/models", status_code=201, response_model=ModelRead)
@Needs("train", job=True)
async def train_model(
    call: Call, body: Annotated[TrainingRequest, examples(plain=TRAINING, with_a_spline=CURVED)]
) -> Response:
    """Fit a logistic regression to a dataset."""
    return await call.run(operations.train_model, body, 201)


@router.get("/models", response_model=Page[ModelEntry])
@Needs("read")
def list_models(call: Call, query: Annotated[ModelQuery, Query()]) -> Response:
    return answer(models.list_models(call.services.database, query.name, query))


@router.post("/models/import", status_code=201, response_model=ModelRead)
@Needs("train")
async def import_model(call: Call, body: Annotated[EquationOrExport, examples(equation=EQUATION)]) -> Response:
    """Serve a published equation, or a version that another installation exported as JSON."""
    if isinstance(body, ExportedModel):
        response = await call.run(exporting.import_exported, body, 201)
        await asyncio.to_thread(call.services.cache.refresh)  # It may have brought a binding.
        return response
    return await call.run(operations.import_model, body, 201)


@router.get("/models/{model}", response_model=ModelRead)
@Needs("read")
def read_model(call: Call, model: ModelPath) -> Response:
    return answer(describe(models.find_model(call.services.database, model)))


@router.put("/models/{name}/live", response_model=ModelRead)
@Needs("train")
def make_live(
    call: Call,
    name: Annotated[ModelName, Path(openapi_examples={"name": {"value": EXAMPLE_MODEL}})],
    body: Annotated[Promotion, examples(first_version={"version": 1})],
) -> Response:
    """Choose the version that the bare name serves."""
    version = operations.make_live(call.services.database, name, body)
    call.services.cache.refresh()
    return answer(version)


@router.post("/models/{model}/recalibrate", status_code=201, response_model=ModelRead)
@Needs("train", job=True)
async def recalibrate_model(
    call: Call,
    model: ImportedModelPath,
    body: Annotated[RecalibrationRequest, examples(intercept={"dataset": EXAMPLE_DATASET})],
) -> Response:
    """Fit the intercept, or the intercept and slope, to another dataset. The result is a new version."""
    return await call.run(operations.recalibrate_model, ModelRecalibrationRequest(model=model, **dict(body)), 201)


@router.post("/models/{model}/revise", status_code=201, response_model=ModelRead)
@Needs("train")
async def revise_model(
    call: Call, model: ImportedModelPath, body: Annotated[Revision, examples(labels=REVISION)]
) -> Response:
    """Change the threshold, the fences or the names for readers. The result is a new version with the same fit."""
    return await call.run(operations.revise_model, ModelRevisionRequest(model=model, **dict(body)), 201)


@understanding.get("/models/{model}/terms", response_model=TermTests)
@Needs("read")
async def term_tests(call: Call, model: ModelPath) -> Response:
    """Test each predictor as a whole."""
    return await call.run(operations.model_terms, OnModel(model=model))


@understanding.get("/models/{model}/trace", response_model=Trace)
@Needs("read")
async def solver_trace(call: Call, model: ModelPath) -> Response:
    """The log-likelihood at each of the solver's iterations; for Firth and ridge, the penalised one."""
    version = await call.model(model)
    recipe_of(version.model)
    return answer(version.model.trace)


@deleting.delete("/models/{model}", status_code=204)
@Needs("train")
def delete_model(call: Call, model: ModelPath) -> None:
    """Delete one version, with its evaluations. The live version goes last."""
    models.delete_model(call.services.database, model)
    call.services.cache.refresh()
