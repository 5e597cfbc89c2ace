"""Plots and the report, which a browser can open with HTTP Basic."""

from typing import Annotated, Any

from fastapi import Path, Query, Response

from service.api.calls import Call
from service.api.documentation import ModelPath
from service.api.routing import Needs, guarded_router
from service.operations.plot_requests import (
    PlotFormat,
    PlotKind,
    PlotOptions,
    PlotRequest,
    ReportOptions,
    ReportRequest,
)
from service.operations.plots import draw_plot, write_report
from service.reports.policy import PLOT_POLICY, REPORT_POLICY

router = guarded_router("Report")

MEDIA_TYPES: dict[PlotFormat, str] = {"svg": "image/svg+xml", "png": "image/png"}
HTML = "text/html"


def _gives(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {} for media_type in media_types}}}


@router.get("/models/{model}/plots/{kind}.{format}", response_class=Response, responses=_gives(*MEDIA_TYPES.values()))
@Needs("read", basic=True)
async def plot(
    call: Call,
    model: ModelPath,
    kind: Annotated[PlotKind, Path(openapi_examples={"surface": {"value": "surface"}})],
    format: Annotated[PlotFormat, Path(openapi_examples={"png": {"value": "png"}})],
    query: Annotated[PlotOptions, Query()],
) -> Response:
    """A picture of the model. No option is needed. `curve`, `surface` and `boundary` show individual patients."""
    request = PlotRequest(model=model, kind=kind, format=format, **dict(query))
    return _confined(await call.run(draw_plot, request, media_type=MEDIA_TYPES[format]), PLOT_POLICY)


@router.get("/models/{model}/report", response_class=Response, responses=_gives(HTML))
@Needs("read", basic=True)
async def report(call: Call, model: ModelPath, query: Annotated[ReportOptions, Query()]) -> Response:
    """One page to read, print or pass on. It holds no patient's row. In a browser, the key is the password."""
    request = ReportRequest(model=model, **dict(query))
    return _confined(await call.run(write_report, request, media_type=HTML), REPORT_POLICY)


def _confined(response: Response, policy: str) -> Response:
    response.headers["Content-Security-Policy"] = f"{policy}; frame-ancestors 'none'"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cache-Control"] = "no-store"
    return response
