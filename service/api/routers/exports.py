"""Export a model."""

from typing import Annotated

from fastapi import Query, Response

from service.api.calls import JSON, Call
from service.api.documentation import ModelPath
from service.api.routing import Needs, guarded_router
from service.operations import exporting
from service.operations.exporting import ExportQuery, ModelExportRequest

router = guarded_router("Models")

# By format: the media type, and the ending of the file's name.
FILES = {
    "json": (JSON, "json"),
    "sql": ("text/plain", "sql"),
    "pmml": ("application/xml", "pmml"),
    "r": ("text/plain", "R"),
}
CONTENT = {
    media_type: {"schema": {"type": "object" if media_type == JSON else "string"}} for media_type, _ in FILES.values()
}


@router.get("/models/{model}/export", response_class=Response, responses={200: {"content": CONTENT}})
@Needs("read")
async def export_model(call: Call, model: ModelPath, query: Annotated[ExportQuery, Query()]) -> Response:
    """The whole version as JSON, which `/models/import` takes, or its equation as SQL, PMML or R."""
    version, (media_type, ending) = await call.model(model), FILES[query.format]
    response = await call.run(
        exporting.export_model, ModelExportRequest(model=version.id, **dict(query)), media_type=media_type
    )
    response.headers["Content-Disposition"] = f'attachment; filename="{version.name}-{version.version}.{ending}"'
    return response
