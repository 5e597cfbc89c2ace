"""The OpenAPI document and its page: what FastAPI infers, with keys, refusals, links and bare endpoints' bodies."""

import json
import pathlib
import re
from functools import partial
from typing import Annotated, Any

from fastapi import Body, FastAPI, Path
from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

from service.api.calls import JSON
from service.api.problems import MEDIA_TYPE
from service.api.routing import GuardedRoute
from service.errors import Problem, error_of
from service.questions import Question

# The page gives this word a suffix of its own in each tab. See docs_page/tour.js.
EXAMPLE_MODEL = "throwaway"
EXAMPLE_DATASET = f"{EXAMPLE_MODEL}-data"

DESCRIPTION = f"""Train a logistic regression on past patients, learn how far to trust it, and predict for new ones.
This page is for programmers. To do the same without code, open [the workbench](app/).

Press **Authorize** and paste your key. Then send the examples as they stand, from the top of the page down.

- With no file chosen, the upload sends an example study of 60 simulated patients.
- The examples make and delete only things named `{EXAMPLE_MODEL}…`. Give your own data other names.
- The ids that the examples make are filled into the calls that need them. The example's job ends within seconds, so
  this page starts it again just before cancelling it."""
TAGS = [
    "Datasets",
    "Models",
    "Predict",
    "Evaluate",
    "Understand",
    "Report",
    "Record systems",
    "Outcomes",
    "Operate",
    "Delete",
]
PAGE = pathlib.Path(__file__).parent / "docs_page"
REFERENCE = "#/components/schemas/{model}"
BYTES = "application/octet-stream"
PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` runs this as a job.",
    "schema": {"type": "string"},
}
EXAMPLE_JOB = "simulate_study"
"""The call that the tour sends as a job."""
REFUSALS = {
    401: "No key, or an unknown one. On this page, press **Authorize** and paste it.",
    403: "The key lacks the scope.",
    404: "There is no such resource.",
    409: "The call clashes with what is stored.",
    412: "The patient's record cannot be had.",
    413: "The body has too many bytes.",
    422: "The input is unusable, or past a limit. The answer names the cause and the remedy.",
    503: "The service is busy, or its database is away. Try again after `Retry-After` seconds.",
}


def _links(parameter: str, pointer: str, *operations: str) -> dict[str, Any]:
    """Say that the answer's value at `pointer` is what these operations take as `parameter`."""
    parameters = {parameter: f"$response.body#{pointer}"}
    return {operation: {"operationId": operation, "parameters": parameters} for operation in operations}


LINKS = {
    "evaluate": _links("evaluation", "/id", "read_evaluation", "delete_evaluation"),
    "predict": _links("prediction", "/predictions/0/id", "read_prediction", "record_outcome"),
}
ACCEPTED = {
    "description": "Accepted as a job",
    "headers": {"Location": {"schema": {"type": "string"}}},
    "content": {JSON: {"schema": {"$ref": REFERENCE.format(model="Job")}}},
    "links": _links("job", "/id", "read_job", "cancel_job", "delete_job"),
}

ModelPath = Annotated[
    str,
    Path(
        description="`name@version`, or `name` for its live version.",
        openapi_examples={"live": {"value": EXAMPLE_MODEL}},
    ),
]


def examples(**values: object) -> Any:
    """Marks a body parameter. The first example is the one that the page shows."""
    return Body(openapi_examples=_named(values))


def json_body(schema: Any, **values: object) -> dict[str, Any]:
    """`openapi_extra` for a bare endpoint that parses this schema itself."""
    described = TypeAdapter(schema).json_schema(ref_template=REFERENCE)
    return {"requestBody": {"required": True, "content": {JSON: {"schema": described, "examples": _named(values)}}}}


def page_routes() -> list[Route]:
    files = {"/docs": "index.html", "/docs/tour.js": "tour.js"}
    return [Route(path, partial(_page_file, name), name="docs") for path, name in files.items()]


async def _page_file(name: str, _: Request) -> FileResponse:
    return FileResponse(PAGE / name, headers={"Cache-Control": "no-cache"})


def complete(app: FastAPI, document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schemas = components["schemas"]
    _add_problem(schemas)
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for route in app.routes:
        if isinstance(route, GuardedRoute) and route.include_in_schema:
            for method in route.methods or ():
                _complete_operation(document["paths"][route.path_format][method.lower()], route, schemas)
    return _with_named_pages(document)


def _add_problem(schemas: dict[str, Any]) -> None:
    questions = TypeAdapter(list[Question]).json_schema(ref_template=REFERENCE)
    schemas.update(questions.pop("$defs"))
    schemas["Problem"] = TypeAdapter(Problem).json_schema()
    schemas["Problem"]["properties"]["questions"] = questions


def _with_named_pages(document: dict[str, Any]) -> dict[str, Any]:
    """Pydantic titles every `Page[Item]` "Page", and a generated client needs a class name for each."""
    renamed: dict[str, Any] = json.loads(re.sub(r'(["/])Page_(\w+)_"', r'\1\2Page"', json.dumps(document)))
    for name, schema in renamed["components"]["schemas"].items():
        schema["title"] = name
    return renamed


def _complete_operation(operation: dict[str, Any], route: GuardedRoute, schemas: dict[str, Any]) -> None:
    responses = operation["responses"]
    for content in operation.get("requestBody", {}).get("content", {}).values():
        _share_schema(content, schemas)
    if route.needs.scope != "nothing":
        operation["security"] = [{"key": []}]
        operation["description"] = f"{operation.get('description', '')}\n\nScope: `{route.needs.scope}`.".strip()
    if route.needs.job:
        example = {"example": "respond-async"} if route.name == EXAMPLE_JOB else {}
        operation.setdefault("parameters", []).append(PREFER | example)
        responses["202"] = ACCEPTED
    if route.name in LINKS:
        responses["200"]["links"] = LINKS[route.name]
    if "image/png" in (content := responses.get("200", {}).get("content", {})):
        content[BYTES] = {"schema": {"type": "string", "format": "binary"}}  # Client generators know no image types.
    responses.pop("422", None)
    for status in _refusals_of(operation, route):
        rendered = route.needs.render(error_of(status, "", ""))  # Each protocol has its own form and statuses.
        responses.setdefault(str(rendered.status_code), _refusal(status, rendered.media_type))
    operation["responses"] = dict(sorted(responses.items()))


def _share_schema(content: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Move a bare endpoint's schema among the named ones, where FastAPI puts the others."""
    schema = content.get("schema", {})
    schemas.update(schema.pop("$defs", {}))
    if "title" in schema and "properties" in schema:
        schemas[schema["title"]] = schema
        content["schema"] = {"$ref": REFERENCE.format(model=schema["title"])}


def _refusals_of(operation: dict[str, Any], route: GuardedRoute) -> list[int]:
    needs_key, has_body = route.needs.scope != "nothing", "requestBody" in operation
    takes_input = has_body or "parameters" in operation
    applies = {
        401: needs_key,
        403: needs_key,
        404: takes_input,
        409: takes_input,
        412: route.needs.signed and has_body,
        413: has_body,
        422: takes_input or needs_key,
        503: True,
    }
    return [status for status in REFUSALS if applies[status]]


def _refusal(status: int, media_type: str | None) -> dict[str, Any]:
    schema = {"$ref": REFERENCE.format(model="Problem")} if media_type == MEDIA_TYPE else {"type": "object"}
    return {"description": REFUSALS[status]} | ({"content": {media_type: {"schema": schema}}} if media_type else {})


def _named(values: dict[str, object]) -> dict[str, Any]:
    return {name: {"summary": name.replace("_", " ").capitalize(), "value": value} for name, value in values.items()}
