"""Ask for a plot or the report. Matplotlib is slow to load, so only the process that draws imports it."""

from typing import Literal

from pydantic import Field

from service.errors import Unusable, shown
from service.modeling.explore.surfaces import Slice
from service.modeling.explore.windows import Window
from service.operations.context import Context, OnModel
from service.store.models import find_model

Kind = Literal[
    "surface",
    "curve",
    "boundary",
    "likelihood",
    "likelihood-3d",
    "forest",
    "convergence",
    "roc",
    "calibration",
    "decision",
]
Format = Literal["svg", "png"]


class PlotOptions(Slice):
    y: str | None = None
    resolution: int = Field(101, ge=2, le=500)
    """The number of points along each numeric axis."""
    patients: bool = True
    """Draw individual patients. That is a read of patient-level data, and is audited."""
    evaluation: str | None = None
    """A stored evaluation's id, for `roc`, `calibration` and `decision`."""


class Plotting(PlotOptions, OnModel):
    kind: Kind
    format: Format


_OVER_PREDICTORS = set(Slice.model_fields)
OPTIONS: dict[Kind, set[str]] = {
    "surface": _OVER_PREDICTORS,
    "curve": _OVER_PREDICTORS - {"y", "y_min", "y_max"},
    "boundary": _OVER_PREDICTORS,
    "likelihood": set(Window.model_fields),
    "likelihood-3d": set(Window.model_fields),
    "forest": set(),
    "convergence": set(),
    "roc": {"evaluation"},
    "calibration": {"evaluation"},
    "decision": {"evaluation"},
}


def draw_plot(context: Context, request: Plotting) -> bytes:
    from service.operations.drawing import drawn

    given = request.model_dump(exclude_defaults=True, include=set(PlotOptions.model_fields))
    for name in sorted(given.keys() - OPTIONS[request.kind] - {"patients"}):
        raise Unusable("invalid_request", f"The plot {shown(request.kind)} takes no `{name}`.")
    return drawn(context, find_model(context.database, request.model), request)


def write_report(context: Context, request: OnModel) -> bytes:
    from service.operations.drawing import reported

    return reported(context, find_model(context.database, request.model))
