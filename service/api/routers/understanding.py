"""Surfaces, comparisons and simulation."""

from typing import Annotated

from fastapi import Query, Response

from service.api.calls import Call
from service.api.documentation import EXAMPLE_MODEL, ModelPath, examples
from service.api.routing import Needs, guarded_router
from service.modeling.explore.likelihood_surface import LikelihoodSurface
from service.modeling.explore.simulation import SimulationRequest, SimulationResult
from service.modeling.explore.surfaces import ProbabilitySurface, Slice
from service.modeling.explore.windows import Window
from service.modeling.validate.comparators import ClassifierComparison
from service.modeling.validate.comparison import ModelComparison
from service.operations import comparing, simulating
from service.operations import understanding as operations
from service.operations.comparing import ComparisonRequest
from service.operations.simulating import SimulatedDatasetRequest
from service.operations.understanding import ModelSlice, ModelWindow
from service.store.datasets import Dataset

router = guarded_router("Understand")

POPULATION = {"coefficients": [-2, 1], "features": [{"distribution": "uniform", "low": 0, "high": 5}]}
SAMPLE = POPULATION | {"n": 200, "name": f"{EXAMPLE_MODEL}-simulated"}
STUDY = POPULATION | {"sizes": [50, 100, 500], "replicates": 1000}
COMPARISONS = examples(
    simpler_classifiers={"model": EXAMPLE_MODEL},
    two_models={"models": [f"{EXAMPLE_MODEL}@1", EXAMPLE_MODEL]},
)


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


@router.post("/compare", response_model=ClassifierComparison | ModelComparison)
@Needs("train", job=True)
async def compare(call: Call, body: Annotated[ComparisonRequest, COMPARISONS]) -> Response:
    """Two `models` on the same patients, or one `model` beside linear discriminant analysis and the linear model."""
    return await call.run(comparing.compare, body)


@router.post("/datasets/simulate", status_code=201, response_model=Dataset)
@Needs("train", job=True)
async def simulate_dataset(call: Call, body: Annotated[SimulatedDatasetRequest, examples(plain=SAMPLE)]) -> Response:
    """Draw a dataset with the columns `x1`, `x2`, ... and `y`. It remembers its `true_coefficients`."""
    return await call.run(simulating.simulate_dataset, body, 201)


@router.post("/simulations", response_model=SimulationResult)
@Needs("train", job=True)
async def simulate_study(call: Call, body: Annotated[SimulationRequest, examples(plain=STUDY)]) -> Response:
    """Fit many samples of each size, and report each coefficient's mean, spread and 95% coverage."""
    return await call.run(simulating.simulate_study, body)
