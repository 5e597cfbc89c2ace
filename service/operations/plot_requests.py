"""What a request for a plot may say."""

from typing import Literal

from pydantic import Field

from service.modeling.explore.surfaces import Slice
from service.modeling.explore.windows import Window
from service.operations.context import OnModel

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
