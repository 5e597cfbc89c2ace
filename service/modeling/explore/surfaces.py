"""The probability over one or two predictors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import isnan

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from service.errors import Unusable, shown
from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.explore.windows import Ends, Window, ends_of, position_of, spaced
from service.modeling.predict.scoring import risks
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import LARGEST, Label
from service.stats.arrays import Floats, blocks
from service.stats.fit.likelihood import expit


class Slice(Window):
    at: list[str] = Field(default_factory=list, max_length=2000)
    """Holds another predictor at a value, as in `at=age=50`; repeat it for each. The rest are at typical values."""


class ProbabilitySurface(TypedDict):
    """`probability` is indexed [x][y]. A curve has one index, no `y`, and a band unless the model was not fitted here.

    `at` gives the value of every other predictor, and `extrapolated` names those that leave the training range.
    """

    outcome: str
    event: Label
    x_name: str
    y_name: str | None
    x: list[float] | list[str]
    y: list[float] | list[str] | None
    at: dict[str, float | str]
    extrapolated: list[str]
    probability: list[list[float]] | list[float]
    lower: list[float] | None
    upper: list[float] | None


@dataclass(frozen=True, eq=False)
class Grid:
    """Imagined patients: the coded values of every predictor, which is a single one except along the `axes`."""

    values: list[Floats]
    axes: list[int]

    def extrapolated(self, predictors: list[Input]) -> list[str]:
        """The names of those that leave their training range."""
        pairs = zip(predictors, self.values, strict=True)
        return [p.name for p, values in pairs if values.min() < p.limits[1] or values.max() > p.limits[2]]

    def map(self, function: Callable[[Floats], Floats]) -> Floats:
        """Apply a function of coded values (predictors, n). The result has one index for each axis."""
        shape = [len(self.values[j]) for j in self.axes]
        places, held = np.indices(shape).reshape(len(shape), -1), np.array([own[:1] for own in self.values])
        parts = []
        for rows in blocks(places.shape[1], len(held)):
            patients = held.repeat(places[:, rows].shape[1], axis=1)
            for j, place in zip(self.axes, places[:, rows], strict=True):
                patients[j] = self.values[j][place]
            parts.append(function(patients))
        found = np.concatenate(parts, axis=-1)
        return found.reshape(*found.shape[:-1], *shape)


def leading_predictors(model: Model) -> list[str]:
    """The order in which predictors make good axes: measurements first."""
    return [p.name for p in sorted(model.design.inputs, key=_is_discrete) if _can_be_axis(p)]


def grid_of(model: Model, query: Slice) -> Grid:
    names, predictors = model.design.input_names, model.design.inputs
    free = [name for name in leading_predictors(model) if name != query.y]
    if query.x is None and not free:
        raise Unusable("no_predictors", "The model has no predictor left to put on the axis `x`.")
    chosen = [free[0] if query.x is None else query.x, *([] if query.y is None else [query.y])]
    axes = [position_of(name, names, "predictor") for name in chosen]
    values = dict(_given(entry, predictors) for entry in query.at)
    if len(values.keys() - set(axes)) < len(query.at):
        raise Unusable("bad_value", "`at` names a predictor twice, or one that is on an axis.")
    for j, letter, ends in zip(axes, "xy", ends_of(query, len(axes)), strict=False):
        values[j] = _axis(predictors[j], letter, ends, query.resolution)
    return Grid([values[j] if j in values else _typical(p) for j, p in enumerate(predictors)], axes)


def probability_surface(model: Model, query: Slice) -> ProbabilitySurface:
    """Needs only the stored model."""
    grid, predictors = grid_of(model, query), model.design.inputs
    lower = upper = None
    if len(grid.axes) == 2:
        probability = expit(grid.map(partial(_where_derivable, model, model.logits)))
    else:
        _, probability, *band = grid.map(
            partial(_where_derivable, model, lambda values: np.array(risks(model, values)))
        )
        if model.spread is not None:
            lower, upper = (limit.tolist() for limit in band)
    read = [_readable(predictor, values) for predictor, values in zip(predictors, grid.values, strict=True)]
    x, y = (*grid.axes, None)[:2]
    assert x is not None
    return {
        "outcome": model.outcome.column,
        "event": model.outcome.event,
        "x_name": predictors[x].name,
        "y_name": None if y is None else predictors[y].name,
        "x": read[x],
        "y": None if y is None else read[y],
        "at": {p.name: read[j][0] for j, p in enumerate(predictors) if j not in grid.axes},
        "extrapolated": grid.extrapolated(predictors),
        "probability": probability.tolist(),
        "lower": lower,
        "upper": upper,
    }


def _where_derivable(model: Model, function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """NaN for an imagined patient from whom a derived column cannot be calculated."""
    if not model.design.derived:
        return function(values)
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(list(model.design.columns(values).values())).all(axis=0), function(values), np.nan)


def _can_be_axis(variable: Input) -> bool:
    """A date has no range, and an input of a derived column may have been constant."""
    if isinstance(variable, Categorical):
        return len(variable.levels) > 1
    return not variable.date and not (variable.range and variable.range[0] == variable.range[1])


def _is_discrete(predictor: Input) -> bool:
    return isinstance(predictor, Categorical) or predictor.binary


def _axis(predictor: Input, letter: str, ends: Ends, resolution: int) -> Floats:
    if isinstance(predictor, Numeric) and predictor.date:
        raise Unusable("bad_window", f"{shown(predictor.name)} is a date, which cannot be an axis. Hold it with `at`.")
    if isinstance(predictor, Numeric) and not (predictor.binary and ends == (None, None)):
        return spaced(letter, ends, predictor.range or predictor.fences or (None, None), resolution)
    if ends != (None, None):
        detail = f"{shown(predictor.name)} is categorical, so its axis takes no `{letter}_min` or `{letter}_max`."
        raise Unusable("bad_window", detail)
    return np.arange(len(predictor.terms) + 1.0)


def _given(entry: str, predictors: list[Input]) -> tuple[int, Floats]:
    """A name may itself hold an equals sign, so the longest that fits is taken."""
    names = [predictor.name for predictor in predictors]
    if "=" not in entry:
        raise Unusable("bad_value", f"`at` takes a predictor and its value, as in `at=age=50`, not {shown(entry)}.")
    name = max((name for name in names if entry.startswith(f"{name}=")), key=len, default=entry.partition("=")[0])
    j, text = position_of(name, names, "predictor"), entry[len(name) + 1 :]
    try:
        value = predictors[j].read(text)
    except Unusable as error:
        raise Unusable(error.code, f"`at`, {shown(name)}: {error.detail}") from error
    if isnan(value) or abs(value) > LARGEST:
        raise Unusable("bad_value", f"`at`, {shown(name)}: {shown(text)} is not a usable value.")
    return j, np.array([value])


def _typical(predictor: Input) -> Floats:
    """An imported equation has no patients, so it takes the reference level, or the middle of a declared range."""
    if predictor.typical is not None or isinstance(predictor, Categorical):
        return np.array([predictor.typical or 0.0])
    if predictor.fences is None:
        detail = f"The model knows no typical value of {shown(predictor.name)}. Give one as `at={predictor.name}=…`."
        raise Unusable("no_typical_value", detail)
    return np.array([sum(predictor.fences) / 2])


def _readable(predictor: Input, values: Floats) -> list[float] | list[str]:
    if isinstance(predictor, Categorical) or predictor.date:
        return [str(predictor.decode(value)) for value in values.tolist()]
    numbers: list[float] = values.tolist()
    return numbers
