"""The Open Inference Protocol, which KServe and Triton clients speak."""

import asyncio
from collections.abc import Callable
from importlib.metadata import version as release
from typing import Any

from fastapi import Response

from service.api import inference
from service.api.calls import MOST_BYTES_ON_THE_LOOP, Call, answer
from service.api.documentation import EXAMPLE_MODEL, json_body
from service.api.inference import Inference
from service.api.routing import Endpoint, Needs, guarded_router
from service.errors import ServiceError, Unusable
from service.schema import parse_json, to_json, validated
from service.store.models import Version

router = guarded_router("Record systems")

JSON_LENGTH = "Inference-Header-Content-Length"
BODY = json_body(
    Inference,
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
    version, body, limits = await _version(call), await call.body(), call.services.settings
    length = call.headers.get(JSON_LENGTH, str(len(body)))
    if not (length.isascii() and length.isdigit() and len(length) < 16 and int(length) <= len(body)):
        raise Unusable("bad_tensor", f"{JSON_LENGTH} must be the length of the JSON at the start of the body.")
    request, binary = validated(Inference, parse_json(body[: int(length)])), memoryview(body)[int(length) :]
    if len(body) > MOST_BYTES_ON_THE_LOOP:
        head, tensors = await asyncio.to_thread(inference.infer, version, request, binary, limits)
    else:
        head, tensors = inference.infer(version, request, binary, limits)
    if not tensors:
        return answer(head)
    written = to_json(head)
    return Response(b"".join([written, *tensors]), 200, {JSON_LENGTH: str(len(written))}, "application/octet-stream")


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


async def _version(call: Call) -> Version:
    return await call.model("@".join(call.path_params.values()))
