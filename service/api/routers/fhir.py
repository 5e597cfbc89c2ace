"""Bind models to FHIR, and give a RiskAssessment for a Bundle."""

from typing import Annotated, Any

import orjson
from fastapi import Response

from service.api.calls import Call, answer
from service.api.documentation import EXAMPLE_MODEL, ModelPath, examples, json_body
from service.api.routing import Needs, guarded_router
from service.errors import ServiceError
from service.fhir.binding import Binding, BoundModel, PresenceSource
from service.fhir.elements import Element
from service.fhir.parameters import read_options
from service.fhir.resources import MEDIA_TYPE, capability_statement, operation_definition, operation_outcome
from service.operations import assessing, bindings
from service.operations.assessing import RecordSystemAnswer
from service.operations.bindings import BindingRead
from service.settings import shipped

router = guarded_router("Record systems")
deleting = guarded_router("Delete")

MOST_RECORD_BYTES = 2**19
"""Going through this much of a record once takes some tens of milliseconds."""
BYTES_PER_RESOURCE = 500
"""A usual size. A shorter resource takes no less time to judge."""
BINDING, BUNDLE = (
    orjson.loads((shipped("examples") / f"therapy_{name}.json").read_bytes()) for name in ("binding", "bundle")
)
RESOURCE: dict[int | str, Any] = {200: {"content": {MEDIA_TYPE: {"schema": {"type": "object"}}}}}
QUERY = [
    {"name": name, "in": "query", "schema": {"type": kind}, "description": description} | more
    for name, kind, description, more in [
        ("model", "string", "`name@version`, or `name` for its live version.", {"example": EXAMPLE_MODEL}),
        ("as_of", "string", "A day, or a time with its zone. Later values are not used. By default now.", {}),
        ("subject", "string", "The Patient's id, where the Bundle holds several.", {}),
        ("extrapolate", "boolean", "Accept values past the model's fences.", {}),
    ]
]


def as_outcome(error: ServiceError) -> Response:
    return answer(operation_outcome(error), error.status, MEDIA_TYPE)


def bytes_to_spare(bound: BoundModel, body: bytes) -> int:
    """How much more of a record the server itself may read, after this body. Below zero, the body is too much."""
    # A source such as `condition` looks at every entry of its type.
    n_passes = max(1, sum(isinstance(own, PresenceSource) for own in bound.binding.predictors.values()))
    return MOST_RECORD_BYTES // n_passes - max(len(body), BYTES_PER_RESOURCE * body.count(b'"resourceType"'))


async def stored(call: Call, found: RecordSystemAnswer) -> Element:
    """The answer, once what its binding keeps is on disk."""
    if found.to_store:
        await call.services.recorder.save(found.to_store)
    return found.content


@router.put("/models/{model}/fhir", response_model=BindingRead)
@Needs("train")
def bind_model(call: Call, model: ModelPath, body: Annotated[Binding, examples(two_observations=BINDING)]) -> Response:
    """Say where each of the model's inputs is found in a patient's record. A binding belongs to one version."""
    saved = bindings.bind(call.services.database, model, body)
    call.services.cache.refresh()
    return answer(saved)


@router.get("/models/{model}/fhir", response_model=BindingRead)
@Needs("read")
def read_binding(call: Call, model: ModelPath) -> Response:
    return answer(bindings.read_binding(call.services.database, model))


@router.post(
    "/fhir/RiskAssessment/$predict",
    response_class=Response,
    responses=RESOURCE,
    openapi_extra=json_body(dict[str, Any], a_bundle=BUNDLE) | {"parameters": QUERY},
)
@Needs("predict", render=as_outcome)
async def predict_from_bundle(call: Call) -> Response:
    """A RiskAssessment for the Bundle or Parameters, or an OperationOutcome that names everything missing."""
    query = call.query_params.multi_items()
    is_large = await call.is_large()
    if is_large:
        model = call.query_params.get("model") or await call.offload(assessing.model_of_large_bundle, query=query)
    else:
        model = read_options(query, await call.json())[0]["model"]
    bound = await call.services.cache.get(bindings.find_bound, model)
    if is_large or bytes_to_spare(bound, await call.body()) < 0:
        async with call.services.large_bodies.turn(stores=bound.binding.store):
            return answer(await call.offload(assessing.answer_large_bundle, bound=bound, query=query), 200, MEDIA_TYPE)
    found = assessing.answer_bundle(bound, query, await call.json(), call.services.settings)
    return answer(await stored(call, found), 200, MEDIA_TYPE)


@router.get("/fhir/metadata", response_class=Response, responses=RESOURCE)
@Needs("predict", render=as_outcome)
async def fhir_metadata(call: Call) -> Response:
    """The CapabilityStatement."""
    return answer(capability_statement(_base(call), call.services.settings), 200, MEDIA_TYPE)


@router.get("/fhir/OperationDefinition/predict", response_class=Response, responses=RESOURCE)
@Needs("predict", render=as_outcome)
async def define_predict(call: Call) -> Response:
    """The definition of `$predict`."""
    return answer(operation_definition(_base(call)), 200, MEDIA_TYPE)


@deleting.delete("/models/{model}/fhir", status_code=204)
@Needs("train")
def unbind_model(call: Call, model: ModelPath) -> None:
    """Withdraw a version from FHIR and CDS Hooks."""
    bindings.unbind(call.services.database, model)
    call.services.cache.refresh()


def _base(call: Call) -> str:
    return f"{(call.services.settings.public_url or str(call.base_url)).rstrip('/')}/fhir"
