"""Whether a model from elsewhere holds together. Its schema checks each field alone; these checks are across fields."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from service.errors import Unusable, shown
from service.modeling.design.derivation import ancestry, blaming, parsed
from service.modeling.design.design import Design
from service.modeling.design.expression import parse
from service.modeling.design.imputer import Imputer
from service.modeling.design.inputs import Categorical, Input, Numeric, Variable
from service.modeling.design.units import check_unit
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import LARGEST
from service.settings import Limits
from service.stats.fit.estimators import ESTIMATORS
from service.stats.imputation.variables import SCORES
from service.tables.cells import level_key

ROUNDING = 1e-6
"""The relative difference allowed between two figures that are equal but for rounding in long sums."""
LARGEST_FIGURE = LARGEST**3
"""Of an estimate, a mean or a covariance. Products of three such figures do not overflow."""
MOST_KNOTS = 20


def check_model(model: Model, limits: Limits) -> None:
    for design in filter(None, [model.design, model.candidates]):
        _check_columns(design)
        design.check(limits)
        if design.imputer:
            _check_imputer(design.imputer, design.inputs)
    if model.candidates:
        _require(set(model.design.terms) <= set(model.candidates.terms), "a term is not among the `candidates`")
    _check_estimates(model)
    _check_summary(model)
    if model.outcome.time_unit:
        check_unit(model.outcome.time_unit)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise Unusable("inconsistent_model", f"The exported model is not consistent: {fault}.")


def _check_columns(design: Design) -> None:
    derived = [column.name for column in design.derived]
    _require(all(map(_are_distinct, [design.input_names, derived, design.used])), "two columns have one name")
    for column in design.derived:
        _require(column.variable is None or column.variable.name == column.name, f"{shown(column.name)} has two names")
    _require(design.variables.keys() >= set(design.used), "a predictor or the offset is not described")
    needed = ancestry(parsed({column.name: column.expression for column in design.derived}), design.used)
    _require(set(needed[0]) == set(design.input_names), "its `inputs` are not the columns that its terms need")
    _require(needed[1] == derived and (design.inputs or not derived), "a derived column is not used")
    for first, second in design.interactions:
        _require(first != second and {first, second} <= set(design.names), "an interaction is not of two predictors")
    for name in design.used:
        variable = design.variables[name]
        _require(not (isinstance(variable, Numeric) and variable.date), f"the date {shown(name)} is a term")
    _require(design.offset is None or isinstance(design.variables[design.offset], Numeric), "the offset is no number")
    for variable in (*design.inputs, *(column.variable for column in design.derived if column.variable)):
        _check_variable(variable)
    if design.inputs:
        with blaming("derive"):  # An imagined patient shows whether text and numbers are each used as such.
            design.columns(np.zeros((len(design.inputs), 2)))


def _check_variable(variable: Variable) -> None:
    name = shown(variable.name)
    if isinstance(variable, Categorical):
        levels, n_groups = variable.levels, len(variable.levels)
        _require(levels and _are_distinct(map(level_key, levels)), f"{name} needs distinct levels")
        _require(set(variable.rare) <= set(levels), f"a rare level of {name} is none of its levels")
        _require(variable.typical in (None, *range(n_groups)), f"the typical level of {name} is none of its levels")
    else:
        n_groups = len(variable.cuts) + 1
        _check_numbers(variable)
    is_whole = len(variable.shares) == n_groups and abs(sum(variable.shares) - 1) < ROUNDING
    _require(not variable.shares or (is_whole and min(variable.shares) >= 0), f"the `shares` of {name} do not add up")


def _check_numbers(variable: Numeric) -> None:
    name, knots = shown(variable.name), variable.knots
    for numbers in (variable.range, knots, variable.cuts, [variable.typical or 0]):
        _require(_is_sorted(numbers or ()), f"a range, knot or cut of {name} is out of order or too large")
    floor, _, _, ceiling = variable.limits
    _require(floor <= ceiling, f"the fences of {name} are out of order")
    if knots is not None:
        are_apart = all(later - earlier >= 1 / LARGEST for earlier, later in pairwise(knots))
        _require(3 <= len(knots) <= MOST_KNOTS and are_apart, f"{name} needs 3 to {MOST_KNOTS} distinct knots")
    if variable.unit is not None:
        check_unit(variable.unit)


def _check_imputer(imputer: Imputer, inputs: list[Input]) -> None:
    if imputer.quantiles is not None:
        are_sorted = all(len(own) == len(SCORES) and _is_sorted(own) for own in imputer.quantiles.values())
        _require(are_sorted, f"the imputer needs {len(SCORES)} `quantiles` of each number, in order")
    width = sum(variable.width for variable in imputer.variables(inputs))
    _require(inputs and _is_vector(imputer.mean, width), "the imputer's `mean` does not fit the inputs")
    _require(_is_covariance(imputer.covariance, width), "the imputer's `covariance` is none of the inputs")


def _check_estimates(model: Model) -> None:
    width, centre = model.design.width, model.centre
    _require(_is_vector(model.estimates, width), "its `estimates` are not one for each term")
    _require(centre is None or (_is_vector(centre, width) and centre[0] == 0), "its `centre` does not fit its terms")
    _require(abs(model.mean_offset) <= LARGEST, "its `mean_offset` is too large")
    _require(model.covariance is None or _is_covariance(model.covariance, width), "its `covariance` is none")
    table = model.summary.coefficients
    _require([row.term for row in table] == model.design.terms, "its `coefficients` are not of its terms")
    shifts = model.beta * (centre or 0)
    uncentred = np.r_[model.beta[0] - shifts.sum(), model.beta[1:]]
    allowed = ROUNDING * np.r_[1 + np.abs(shifts).sum() + abs(model.beta[0]), np.abs(model.beta[1:])]
    agree = np.abs(uncentred - [row.estimate for row in table]) <= allowed
    _require(agree.all(), "its `coefficients` and its `estimates` differ")


def _check_summary(model: Model) -> None:
    summary, outcome = model.summary, model.outcome
    _require(summary.predictors == model.design.names, "its `predictors` are not those of its design")
    _require((summary.outcome, summary.event) == (outcome.column, outcome.event), "it names two outcomes")
    _require(_are_distinct(map(level_key, outcome.labels)), "its outcome has one value")
    _require(outcome.column not in model.design.input_names, "its outcome is an input")
    _require(0 <= summary.threshold <= 1, "its `threshold` is no probability")
    _require((summary.origin == "recalibrated") == bool(summary.recalibration), "its `origin` is not its history")
    if summary.origin != "imported":
        counts = summary.n_rows, summary.n_events, summary.n_dropped
        _require(None not in counts and summary.flow and model.centre, "it lacks what a fit to patients has")
        _require(0 < (summary.n_events or 0) < (summary.n_rows or 0), "its counts of rows and events do not agree")
    if summary.origin == "trained":
        _require(summary.recipe and summary.estimator in ESTIMATORS and model.trace, "it lacks what training gives")
        described = [own for design in (model.design, model.candidates) if design for own in design.variables.values()]
        _require(all(map(_is_described, described)), "a column lacks its typical value or its range")
    if model.trace:
        _require(0 < len(model.trace.iteration) == len(model.trace.log_likelihood), "its `trace` is uneven")
    for options in filter(None, [summary.recipe, summary.recalibration.data if summary.recalibration else None]):
        parsed(options.derive)
        with blaming("where"):
            parse(options.where or "1")


def _is_described(variable: Variable) -> bool:
    if isinstance(variable, Categorical):
        return variable.typical is not None
    return variable.date or (variable.typical is not None and variable.range is not None)


def _are_distinct(names: Iterable[str]) -> bool:
    names = list(names)
    return len(set(names)) == len(names)


def _is_sorted(numbers: Sequence[float]) -> bool:
    """And within the size of any measurement."""
    return all(earlier <= later for earlier, later in pairwise([-LARGEST, *numbers, LARGEST]))


def _is_vector(numbers: list[float], length: int) -> bool:
    return len(numbers) == length and all(abs(number) <= LARGEST_FIGURE for number in numbers)


def _is_covariance(rows: list[list[float]], width: int) -> bool:
    """Square, symmetric and positive semidefinite. It is judged as correlations, since its scales can be far apart."""
    if len(rows) != width or not all(_is_vector(row, width) for row in rows):
        return False
    matrix = np.array(rows).reshape(width, width)
    if (np.diag(matrix) < 0).any():
        return False
    deviations = np.sqrt(np.diag(matrix))
    if (np.abs(matrix) > (1 + ROUNDING) * np.outer(deviations, deviations)).any():
        return False
    scale = np.where(deviations > 0, deviations, 1)
    correlations = matrix / scale / scale[:, None]
    is_symmetric = np.allclose(correlations, correlations.T, rtol=0, atol=ROUNDING)
    return is_symmetric and bool((np.linalg.eigvalsh(correlations) > -ROUNDING * width).all())
