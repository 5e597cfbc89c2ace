"""What a request for a plot or the report may say."""

from typing import Literal, Self

from pydantic import Field, model_validator

from service.modeling.explore.surfaces import Slice
from service.modeling.explore.windows import Window
from service.modeling.validate.centres import PooledMetric
from service.operations.context import OnModel
from service.schema import Schema

PlotKind = Literal[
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
    "centres",
]
PlotFormat = Literal["svg", "png"]

RARE_LEVELS = "Also show the levels that fewer than ten patients hold. That is audited as a read of the dataset."


class PlotOptions(Slice):
    y: str | None = None
    resolution: int = Field(101, ge=2, le=500)
    """The number of points along each numeric axis."""
    patients: bool = True
    """Draw individual patients. That is a read of patient-level data, and is audited."""
    rare_levels: bool = Field(False, description=RARE_LEVELS)
    evaluation: str | None = None
    """A stored evaluation's id, for `roc`, `calibration`, `decision` and `centres`."""
    versus: str | None = None
    """A second model to draw in `roc`, `calibration` or `decision`, on the same patients."""
    dataset: str | None = None
    """New data for the two models. Without it they are cross-validated on their own dataset."""
    data: str | None = Field(None, max_length=50_000)
    """How to read that dataset: a JSON object with `derive`, `where` and the other data options of /compare."""
    metric: PooledMetric = "auc"
    """What the plot `centres` shows."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        for name, needed in (("dataset", "versus"), ("data", "dataset")):
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise ValueError(f"`{name}` needs `{needed}`")
        if self.versus is not None and self.evaluation is not None:
            raise ValueError("an `evaluation` is of one model, so it cannot be drawn with `versus`")
        return self


class PlotRequest(PlotOptions, OnModel):
    kind: PlotKind
    format: PlotFormat


class ReportOptions(Schema):
    x_min: float | None = Field(None, ge=0, lt=1)
    """The lowest threshold in the decision curves and the tables by threshold."""
    x_max: float | None = Field(None, gt=0, le=1)
    """The highest. By default the range follows the risks that occur."""
    rare_levels: bool = Field(False, description=RARE_LEVELS)

    @model_validator(mode="after")
    def _limits_rise(self) -> Self:
        if (self.x_min or 0) >= (self.x_max or 1):
            raise ValueError("`x_min` must be below `x_max`")
        return self


class ReportRequest(ReportOptions, OnModel):
    pass


_OVER_INPUTS = {*Slice.model_fields, "rare_levels"}
_OVER_TERMS = {*Window.model_fields, "rare_levels"}
_OF_VALIDATION = {"evaluation", "versus", "dataset", "data"}
OPTIONS: dict[PlotKind, set[str]] = {
    "surface": _OVER_INPUTS,
    "curve": _OVER_INPUTS - {"y", "y_min", "y_max"},
    "boundary": _OVER_INPUTS,
    "likelihood": _OVER_TERMS,
    "likelihood-3d": _OVER_TERMS,
    "forest": {"rare_levels"},
    "convergence": set(),
    "roc": _OF_VALIDATION,
    "calibration": _OF_VALIDATION | {"x_min", "x_max"},
    "decision": _OF_VALIDATION | {"x_min", "x_max"},
    "centres": {"evaluation", "metric"},
}
"""What each kind of plot takes, beside `patients`."""
