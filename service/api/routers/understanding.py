"""Surfaces, comparators and simulation."""

from typing import Annotated

from fastapi import Query, Response

from service.api.calls import Call
from service.api.documentation import EXAMPLE_MODEL, ModelPath, examples
from service.api.routing import Needs, guarded_router
from service.modeling.comparison import Comparison
from service.modeling.surfaces import LikelihoodSurface, ProbabilitySurface, Slice, Window
from service.operations import understanding as operations
from service.operations.understanding import Comparing, ModelSlice, ModelWindow

router = guarded_router("Understand")


@router.get("/models/{model}/surface", response_model=ProbabilitySurface)
@Needs("read")
async def probability_surface(call: Call, model: ModelPath, query: Annotated[Slice, Query()]) -> Response:
    """The event's probability over the predictor `x`, or over `x` and `y`. An axis spans the training range."""
    return await call.run(operations.model_surface, ModelSlice(model=model, **dict(query)))


@router.get("/models/{model}/likelihood", response_model=LikelihoodSurface)
@Needs("read")
async def likelihood_surface(call: Call, model: ModelPath, query: Annotated[Window, Query()]) -> Response:
    """The log-likelihood over the coefficients of the terms `x` and `y`, with the others at their estimates."""
    return await call.run(operations.model_likelihood, ModelWindow(model=model, **dict(query)))


@router.post("/compare", response_model=Comparison)
@Needs("train")
async def compare(call: Call, body: Annotated[Comparing, examples(plain={"model": EXAMPLE_MODEL})]) -> Response:
    """Logistic regression beside linear discriminant analysis and the linear model, judged by leave-one-out."""
    return await call.run(operations.compare_model, body)
