"""The axes of a curve or surface: what they show, and from where to where."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from service.errors import Unusable, listed, shown, suggestion
from service.modeling.spec.recipe import LARGEST
from service.schema import Schema
from service.stats.arrays import Floats

Ends = tuple[float | None, float | None]


class Window(Schema):
    x: str | None = None
    y: str | None = None
    """Without it, the result is a curve over `x`."""
    x_min: float | None = Field(None, ge=-LARGEST, le=LARGEST)
    x_max: float | None = Field(None, ge=-LARGEST, le=LARGEST)
    y_min: float | None = Field(None, ge=-LARGEST, le=LARGEST)
    y_max: float | None = Field(None, ge=-LARGEST, le=LARGEST)
    resolution: int = Field(101, ge=2, le=1000)
    """The number of points along each numeric axis."""

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.x is not None and self.x == self.y:
            raise ValueError("`x` and `y` must differ")
        return self


def ends_of(window: Window, n_axes: int) -> list[Ends]:
    if n_axes == 1 and (window.y_min, window.y_max) != (None, None):
        raise Unusable("bad_window", "`y_min` and `y_max` need `y`.")
    return [(window.x_min, window.x_max), (window.y_min, window.y_max)]


def spaced(letter: str, ends: Ends, usual: Ends, resolution: int) -> Floats:
    low, high = (default if end is None else end for end, default in zip(ends, usual, strict=True))
    if low is None or high is None:
        raise Unusable(
            "bad_window", f"The model knows no range for `{letter}`. Give `{letter}_min` and `{letter}_max`."
        )
    if not low < high:
        raise Unusable("bad_window", f"`{letter}_min` ({low:g}) must be below `{letter}_max` ({high:g}).")
    return np.linspace(low, high, resolution)


def position_of(name: str, known: list[str], kind: str) -> int:
    if name not in known:
        hint = suggestion(name, known) or f" It has {listed(known) or 'none'}."
        raise Unusable(f"unknown_{kind}", f"The model has no {kind} {shown(name)}.{hint}")
    return known.index(name)
