"""The Open Inference Protocol, which KServe and Triton clients speak."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version as release
from typing import Any

from fastapi import Response

from service.api import inference, loop_limits
from service.api.calls import JSON, Call, answer
from service.api.documentation import EXAMPLE_MODEL, json_body
from service.api.inference import ANSWER_PREFIX, JSON_LENGTH, InferenceRequest
from service.api.routing import Endpoint, Needs, guarded_router
from service.errors import ServiceError
from service.modeling.predict.deadline import OutOfTime
from service.settings import Limits
from service.store.models import Version

router = guarded_router("Record systems")

BINARY = "application/octet-stream"
BODY = json_body(
    InferenceRequest,
    by_name={
        "inputs": [
            {"name": "BDI", "shape": [2], "datatype": "FP64", "data": [1.2, 0.4]},
            {"name": "GLU", "shape": [2], "datatype": "FP64", "data": [1.4, 0.9]},
        ]
    },
    one_tensor={"inputs": [{"name": "x", "shape": [2, 2], "datatype": "FP64", "data": [[1.2, 1.4], [0.4, 0.9]]}]},
)
NAME, VERSION = (
    {"name": name, "in": "path", "required": True, "schema": {"type": "string"}, "example": example}
    for name, example in (("name", EXAMPLE_MODEL), ("version", "1"))
)


def refusal(error: ServiceError) -> Response:
    return answer({"error": error.detail, "code": error.code}, 400 if error.status == 422 else error.status)


client = Needs("predict", render=refusal)


def on_model(method: str, suffix: str, extra: dict[str, Any] | None = None) -> Callable[[Endpoint], Endpoint]:
    """A route for the live version, and one for a given version."""

    def add(endpoint: Endpoint) -> Endpoint:
        for path, name, parameters in (("", "", [NAME]), ("/versions/{version}", "_version", [NAME, VERSION])):
            router.add_api_route(
                f"/v2/models/{{name}}{path}{suffix}",
                client(endpoint),
                methods=[method],
                name=endpoint.__name__ + name,
                response_model=dict[str, Any],
                openapi_extra={**(extra or {}), "parameters": parameters},
            )
        return endpoint

    return add


@on_model("POST", "/infer", BODY)
async def infer(call: Call) -> Response:
    """Each patient's `probability` and `label`, and whether it was `extrapolated`. Binary tensors work both ways."""
    version, json_length = await _version(call), call.header(b"inference-header-content-length")
    if not await call.is_large():
        with suppress(OutOfTime):
            return _infer_here(version, await call.body(), json_length, call.services.settings)
    written = await call.offload_answer(inference.infer_large_body, version=version, json_length=json_length)
    head_length, has_tensors = ANSWER_PREFIX.unpack(written.head(ANSWER_PREFIX.size))
    response = written.response(200, BINARY if has_tensors else JSON, skip=ANSWER_PREFIX.size)
    if has_tensors:
        response.headers[JSON_LENGTH] = str(head_length)
    return response


@on_model("GET", "")
async def describe_tensors(call: Call) -> Response:
    """The model's inputs and outputs."""
    return answer(inference.metadata(await _version(call)))


@on_model("GET", "/ready")
async def model_ready(call: Call) -> Response:
    return answer({"name": (await _version(call)).name, "ready": True})


@router.get("/v2", response_model=dict[str, Any])
@client
async def describe_server(call: Call) -> Response:
    return answer({"name": "clinlogit", "version": release("clinlogit"), "extensions": ["binary_tensor_data"]})


@router.get("/v2/health/live", response_model=dict[str, bool])
@client
async def server_live(call: Call) -> Response:
    return answer({"live": True})


@router.get("/v2/health/ready", response_model=dict[str, bool])
@client
def server_ready(call: Call) -> Response:
    call.services.database.revision()
    return answer({"ready": True})


def _infer_here(version: Version, body: bytes, json_length: str, limits: Limits) -> Response:
    request, binary = inference.read_inference(body, json_length)
    n_patients = request.n_patients
    if not loop_limits.fits(n_patients, version):
        raise OutOfTime
    head, tensors = inference.infer(version, request, binary, limits, loop_limits.deadline(n_patients))
    if not tensors:
        return Response(head, media_type=JSON)
    return Response(b"".join([head, *tensors]), 200, {JSON_LENGTH: str(len(head))}, BINARY)


async def _version(call: Call) -> Version:
    return await call.model("@".join(call.path_params.values()))
