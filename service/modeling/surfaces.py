"""The probability over one or two predictors, and the log-likelihood over one or two coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import isnan
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from service.errors import Unusable, listed, shown, suggestion
from service.modeling.model import Model
from service.modeling.predictors import Categorical, Numeric, Predictor
from service.modeling.recipe import LARGEST, Label
from service.modeling.scoring import risks
from service.modeling.training import fitted_cohort
from service.modeling.work import Work
from service.schema import Schema
from service.stats.arrays import Floats, blocks
from service.stats.landscape import patches
from service.stats.likelihood import Sample, expit, likelihood
from service.stats.newton import climb
from service.stats.separation import separating_direction
from service.tables.table import Table

STANDARD_ERRORS = 4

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


class Place(TypedDict):
    x: float
    y: float | None
    log_likelihood: float


class LikelihoodSurface(TypedDict):
    """`log_likelihood` is indexed [x][y]. `maximum` is the peak over these coefficients, or null under separation.

    It differs from `estimate` only for Firth and ridge, which maximise something else.
    """

    x_name: str
    y_name: str | None
    x: list[float]
    y: list[float] | None
    log_likelihood: list[list[float]] | list[float]
    estimate: Place
    maximum: Place | None


@dataclass(frozen=True, eq=False)
class Grid:
    """Imagined patients: the coded values of every predictor, which is a single one except along the `axes`."""

    values: list[Floats]
    axes: list[int]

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
    return [p.name for p in sorted(model.design.predictors, key=_is_discrete)]


def grid_of(model: Model, query: Slice) -> Grid:
    names, predictors = model.design.names, model.design.predictors
    free = [name for name in leading_predictors(model) if name != query.y]
    if query.x is None and not free:
        raise Unusable("no_predictors", "The model has no predictor left to put on the axis `x`.")
    chosen = [free[0] if query.x is None else query.x, *([] if query.y is None else [query.y])]
    axes = [_position(name, names, "predictor") for name in chosen]
    values = dict(_given(entry, predictors) for entry in query.at)
    if len(values.keys() - set(axes)) < len(query.at):
        raise Unusable("bad_value", "`at` names a predictor twice, or one that is on an axis.")
    for j, letter, ends in zip(axes, "xy", _ends(query, len(axes)), strict=False):
        values[j] = _axis(predictors[j], letter, ends, query.resolution)
    return Grid([values[j] if j in values else _typical(p) for j, p in enumerate(predictors)], axes)


def probability_surface(model: Model, query: Slice) -> ProbabilitySurface:
    """Needs only the stored model."""
    grid, predictors = grid_of(model, query), model.design.predictors
    lower = upper = None
    if len(grid.axes) == 2:
        probability = grid.map(lambda values: expit(model.beta @ model.centred_terms(values)))
    else:
        _, probability, *band = grid.map(lambda values: np.array(risks(model, values)))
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
        "extrapolated": [
            p.name
            for p, values in zip(predictors, grid.values, strict=True)
            if values.min() < p.limits[1] or values.max() > p.limits[2]
        ],
        "probability": probability.tolist(),
        "lower": lower,
        "upper": upper,
    }


def likelihood_surface(model: Model, table: Table, window: Window, work: Work) -> LikelihoodSurface:
    """The other coefficients stay at their estimates. With no axes named: the first two slopes, or what there is."""
    terms = model.design.terms
    usual = [term for term in (terms[1:3] if len(terms) > 2 else terms) if term != window.y]
    named = (usual if window.y is None else usual[:1]) if window.x is None else [window.x]
    columns = [_position(name, terms, "term") for name in named + ([] if window.y is None else [window.y])]
    cohort = fitted_cohort(model, table)
    logits = cohort.sample.logits(model.beta * cohort.scale)
    x = cohort.sample.x.T[columns] * cohort.scale[columns, None] + cohort.centre[columns, None]
    size = np.hypot(cohort.scale, cohort.centre)[columns]
    # Its coefficients are the moves away from the estimates, times `size`.
    sample = Sample((x / size[:, None]).T, cohort.y, logits)
    estimates = np.array([model.summary.coefficients[j].estimate for j in columns])

    here, fit = likelihood(sample, 0 * size), climb(partial(likelihood, sample), 0 * size)
    has_peak = model.summary.estimator == "ml" or (fit.converged and separating_direction(sample, fit) is None)
    centre = fit.point if has_peak else here
    middles, reaches = estimates + centre.beta / size, STANDARD_ERRORS * np.sqrt(centre.inverse().diagonal()) / size
    axes = [
        _spaced(letter, ends, (middle - reach, middle + reach), window.resolution)
        for letter, ends, middle, reach in zip("xy", _ends(window, len(columns)), middles, reaches, strict=False)
    ]
    heights = _heights(sample, [(axis - at) * by for axis, at, by in zip(axes, estimates, size, strict=True)], work)
    is_curve = len(columns) == 1
    return {
        "x_name": terms[columns[0]],
        "y_name": None if is_curve else terms[columns[1]],
        "x": axes[0].tolist(),
        "y": None if is_curve else axes[1].tolist(),
        "log_likelihood": heights.tolist(),
        "estimate": _place(estimates, here.value),
        "maximum": _place(middles, centre.value) if has_peak else None,
    }


def _heights(sample: Sample, moves: list[Floats], work: Work) -> Floats:
    if len(moves) == 1:
        return _heights(sample.keep(np.array([0, 0])), [*moves, np.zeros(1)], work)[:, 0]
    parts, heights = list(patches(sample, *moves)), np.zeros([len(move) for move in moves])
    work.reserve(sum(part.seconds for part in parts), "Ask for a lower `resolution` or a narrower window.")
    for part in parts:
        heights += part.log_likelihood(sample)
    return heights


def _place(coefficients: Floats, value: float) -> Place:
    x, *y = coefficients.tolist()
    return {"x": x, "y": y[0] if y else None, "log_likelihood": value}


def _ends(window: Window, n_axes: int) -> list[Ends]:
    if n_axes == 1 and (window.y_min, window.y_max) != (None, None):
        raise Unusable("bad_window", "`y_min` and `y_max` need `y`.")
    return [(window.x_min, window.x_max), (window.y_min, window.y_max)]


def _position(name: str, known: list[str], kind: str) -> int:
    if name not in known:
        hint = suggestion(name, known) or f" It has {listed(known) or 'none'}."
        raise Unusable(f"unknown_{kind}", f"The model has no {kind} {shown(name)}.{hint}")
    return known.index(name)


def _is_discrete(predictor: Predictor) -> bool:
    return isinstance(predictor, Categorical) or predictor.binary


def _axis(predictor: Predictor, letter: str, ends: Ends, resolution: int) -> Floats:
    if isinstance(predictor, Numeric) and not (predictor.binary and ends == (None, None)):
        return _spaced(letter, ends, predictor.range or predictor.fences or (None, None), resolution)
    if ends != (None, None):
        detail = f"{shown(predictor.name)} is categorical, so its axis takes no `{letter}_min` or `{letter}_max`."
        raise Unusable("bad_window", detail)
    return np.arange(len(predictor.terms) + 1.0)


def _spaced(letter: str, ends: Ends, usual: Ends, resolution: int) -> Floats:
    low, high = (default if end is None else end for end, default in zip(ends, usual, strict=True))
    if low is None or high is None:
        raise Unusable(
            "bad_window", f"The model knows no range for `{letter}`. Give `{letter}_min` and `{letter}_max`."
        )
    if not low < high:
        raise Unusable("bad_window", f"`{letter}_min` ({low:g}) must be below `{letter}_max` ({high:g}).")
    return np.linspace(low, high, resolution)


def _given(entry: str, predictors: list[Predictor]) -> tuple[int, Floats]:
    """A name may itself hold an equals sign, so the longest that fits is taken."""
    names = [predictor.name for predictor in predictors]
    if "=" not in entry:
        raise Unusable("bad_value", f"`at` takes a predictor and its value, as in `at=age=50`, not {shown(entry)}.")
    name = max((name for name in names if entry.startswith(f"{name}=")), key=len, default=entry.partition("=")[0])
    j, text = _position(name, names, "predictor"), entry[len(name) + 1 :]
    try:
        value = predictors[j].read(text)
    except Unusable as error:
        raise Unusable(error.code, f"`at`, {shown(name)}: {error.detail}") from error
    if isnan(value) or abs(value) > LARGEST:
        raise Unusable("bad_value", f"`at`, {shown(name)}: {shown(text)} is not a usable value.")
    return j, np.array([value])


def _typical(predictor: Predictor) -> Floats:
    """An imported equation has no patients, so it takes the reference level, or the middle of a declared range."""
    if predictor.typical is not None or isinstance(predictor, Categorical):
        return np.array([predictor.typical or 0.0])
    if predictor.fences is None:
        detail = f"The model knows no typical value of {shown(predictor.name)}. Give one as `at={predictor.name}=…`."
        raise Unusable("no_typical_value", detail)
    return np.array([sum(predictor.fences) / 2])


def _readable(predictor: Predictor, values: Floats) -> list[float] | list[str]:
    if isinstance(predictor, Categorical):
        return [predictor.levels[int(value)] for value in values]
    numbers: list[float] = values.tolist()
    return numbers
