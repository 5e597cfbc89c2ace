"""Ask for a plot or the report. Matplotlib is slow to load, so only the process that draws imports it."""

from service.errors import Unusable, shown
from service.operations.context import Context, OnModel
from service.operations.plot_requests import OPTIONS, PlotOptions, Plotting
from service.store.models import find_model


def draw_plot(context: Context, request: Plotting) -> bytes:
    from service.operations.drawing import drawn

    given = request.model_dump(exclude_defaults=True, include=set(PlotOptions.model_fields))
    for name in sorted(given.keys() - OPTIONS[request.kind] - {"patients"}):
        raise Unusable("invalid_request", f"The plot {shown(request.kind)} takes no `{name}`.")
    return drawn(context, find_model(context.database, request.model), request)


def write_report(context: Context, request: OnModel) -> bytes:
    from service.operations.drawing import reported

    return reported(context, find_model(context.database, request.model))
