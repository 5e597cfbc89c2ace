"""Ask for a plot or the report. Matplotlib is slow to load, so only the process that draws imports it."""

from service.errors import Unusable, shown
from service.operations.context import Context
from service.operations.plot_requests import OPTIONS, PlotOptions, PlotRequest, ReportRequest
from service.store.models import find_model


def draw_plot(context: Context, request: PlotRequest) -> bytes:
    from service.operations.drawing import plot_of

    given = request.model_dump(exclude_defaults=True, include=set(PlotOptions.model_fields))
    for name in sorted(given.keys() - OPTIONS[request.kind] - {"patients"}):
        raise Unusable("invalid_request", f"The plot {shown(request.kind)} takes no `{name}`.")
    return plot_of(context, find_model(context.database, request.model), request)


def write_report(context: Context, request: ReportRequest) -> bytes:
    from service.operations.reporting import report_of

    return report_of(context, find_model(context.database, request.model), request)
