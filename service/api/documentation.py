"""The OpenAPI document: what FastAPI infers, with keys, errors and bare endpoints' bodies added."""

from typing import Annotated, Any

from fastapi import Body, FastAPI, Path
from pydantic import TypeAdapter

from service.api.calls import JSON
from service.api.problems import MEDIA_TYPE, problem
from service.api.routing import GuardedRoute
from service.errors import Problem

DESCRIPTION = """Train a logistic regression on past patients, learn how far to trust it, and predict for new ones.

Press **Authorize** and paste your key. Then send the examples as they stand, from the top of the page down."""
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
EXAMPLE_DATASET = "therapy-study"
EXAMPLE_MODEL = "therapy"
REFERENCE = "#/components/schemas/{model}"
PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` runs this as a job.",
    "schema": {"type": "string"},
}
ACCEPTED = {
    "description": "Accepted as a job",
    "headers": {"Location": {"schema": {"type": "string"}}},
    "content": {JSON: {"schema": {"$ref": REFERENCE.format(model="Job")}}},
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


def complete(app: FastAPI, document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schemas = components["schemas"]
    schemas["Problem"] = TypeAdapter(Problem).json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for route in app.routes:
        if isinstance(route, GuardedRoute) and route.include_in_schema:
            for method in route.methods or ():
                _complete_operation(document["paths"][route.path_format][method.lower()], route, schemas)
    return document


def _complete_operation(operation: dict[str, Any], route: GuardedRoute, schemas: dict[str, Any]) -> None:
    for content in operation.get("requestBody", {}).get("content", {}).values():
        schemas.update(content.get("schema", {}).pop("$defs", {}))
    if route.needs.scope != "nothing":
        operation["security"] = [{"key": []}]
        operation["description"] = f"{operation.get('description', '')}\n\nScope: `{route.needs.scope}`.".strip()
    if route.needs.job:
        operation.setdefault("parameters", []).append(PREFER)
        operation["responses"]["202"] = ACCEPTED
    if route.needs.signed:
        operation["responses"]["401"] = {"description": "No key, and no valid token"}
    operation["responses"].pop("422", None)
    own_form = route.needs.render is not problem
    content = {"*/*": {}} if own_form else {MEDIA_TYPE: {"schema": {"$ref": REFERENCE.format(model="Problem")}}}
    operation["responses"].setdefault("4XX", {"description": "Refused, with the cause", "content": content})
    operation["responses"].setdefault("503", {"description": "Try again later", "content": content})


def _named(values: dict[str, object]) -> dict[str, Any]:
    return {name: {"summary": name.replace("_", " ").capitalize(), "value": value} for name, value in values.items()}
