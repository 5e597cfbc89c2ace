"""The log-likelihood over one or two coefficients."""

from functools import partial

import numpy as np
from typing_extensions import TypedDict

from service.modeling.explore.windows import Window, ends_of, position_of, spaced
from service.modeling.fit.imputations import refuse_pooled
from service.modeling.fit.training import fitted_cohort
from service.modeling.spec.model import Model
from service.modeling.work import Work
from service.stats.arrays import Floats
from service.stats.fit.likelihood import Sample, likelihood
from service.stats.fit.newton import newton_raphson
from service.stats.fit.separation import separating_direction
from service.stats.shortcuts.likelihood_grid import row_groups
from service.tables.table import Table

STANDARD_ERRORS = 4
"""How far the default window reaches on each side of the maximum."""


class LikelihoodPoint(TypedDict):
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
    estimate: LikelihoodPoint
    maximum: LikelihoodPoint | None


def likelihood_surface(model: Model, table: Table, window: Window, work: Work) -> LikelihoodSurface:
    """The other coefficients stay at their estimates. With no axes named: the first two slopes, or what there is."""
    refuse_pooled(model, "The likelihood surface")
    terms = model.design.terms
    usual = [term for term in (terms[1:3] if len(terms) > 2 else terms) if term != window.y]
    named = (usual if window.y is None else usual[:1]) if window.x is None else [window.x]
    columns = [position_of(name, terms, "term") for name in named + ([] if window.y is None else [window.y])]
    cohort = fitted_cohort(model, table)
    logits = cohort.sample.logits(model.beta * cohort.scale)
    x = cohort.sample.x.T[columns] * cohort.scale[columns, None] + cohort.centre[columns, None]
    size = np.hypot(cohort.scale, cohort.centre)[columns]
    # Its coefficients are the moves away from the estimates, times `size`.
    sample = Sample(x=(x / size[:, None]).T, y=cohort.y, weights=cohort.weights, offset=logits)
    estimates = np.array([model.summary.coefficients[j].estimate for j in columns])

    here, fit = likelihood(sample, 0 * size), newton_raphson(partial(likelihood, sample), 0 * size)
    has_peak = model.summary.estimator == "ml" or (fit.converged and separating_direction(sample, fit) is None)
    centre = fit.point if has_peak else here
    middles, reaches = estimates + centre.beta / size, STANDARD_ERRORS * np.sqrt(centre.inverse().diagonal()) / size
    axes = [
        spaced(letter, ends, (middle - reach, middle + reach), window.resolution)
        for letter, ends, middle, reach in zip("xy", ends_of(window, len(columns)), middles, reaches, strict=False)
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
    parts, heights = list(row_groups(sample, *moves)), np.zeros([len(move) for move in moves])
    work.reserve(sum(part.seconds for part in parts), "Ask for a lower `resolution` or a narrower window.")
    for part in parts:
        heights += part.log_likelihood(sample)
    return heights


def _place(coefficients: Floats, value: float) -> LikelihoodPoint:
    x, *y = coefficients.tolist()
    return {"x": x, "y": y[0] if y else None, "log_likelihood": value}
