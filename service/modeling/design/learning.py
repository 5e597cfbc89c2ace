"""Learn one variable from its training rows: its levels or knots, its range and its fences."""

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.design.calculation import operand_of
from service.modeling.design.distribution import level_distribution, number_distribution
from service.modeling.design.inputs import Categorical, Numeric, Variable
from service.modeling.design.units import check_unit
from service.modeling.spec.recipe import Recipe, keyed
from service.stats.arrays import Floats
from service.stats.splines import default_knots
from service.tables.cells import level_key, to_number
from service.tables.table import Column, Labels, Numbers

WIDEST_RATIO = 10
DAYS_IN_A_YEAR = 365.25


def learn_variable(column: Column, recipe: Recipe) -> Variable:
    """`column` holds the cohort's rows, recoded."""
    if isinstance(column, Numbers):
        return _numeric(column, recipe)
    for option in ("splines", "units", "ranges"):
        if column.name in getattr(recipe, option):
            raise Unusable("not_numeric", f"`{option}` names {shown(column.name)}, which is not numeric.")
    return _date(column, recipe) if column.type == "date" else _categorical(column, recipe)


def sorted_levels(levels: list[str]) -> list[str]:
    """Numbers by value, then text without regard to case."""
    return sorted(levels, key=lambda level: ((number := to_number(level)) is None, number or 0, level_key(level)))


def default_fences(low: float, high: float, whole: bool) -> tuple[float, float]:
    """One range-width beyond the training values, but not below zero unless a value was.

    A positive quantity that varies little is fenced at one ratio below, which catches a slip of unit.
    Whole numbers may always go one step out.
    """
    floor, ceiling = low - (high - low), high + (high - low)
    if low > 0 and high / low < WIDEST_RATIO:
        floor = low * low / high
    if whole:
        floor, ceiling = min(floor, low - 1), max(ceiling, high + 1)
    return (max(floor, 0.0) if low >= 0 else floor), ceiling


def _categorical(column: Labels, recipe: Recipe) -> Categorical:
    counted = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:].tolist()
    counts = {level: count for level, count in zip(column.levels, counted, strict=True) if count}
    levels = sorted_levels(list(counts))
    if column.name in recipe.reference:
        wanted = level_key(recipe.reference[column.name])
        levels.sort(key=lambda level: level_key(level) != wanted)
        if level_key(levels[0]) != wanted:
            repeated = [level for level in levels if counts[level] > 1]
            choices = f"one of {listed(repeated)}" if repeated else "one of its levels"
            detail = f"The `reference` of {shown(column.name)} must be {choices}, not {shown(wanted)}."
            raise Unusable("unknown_level", detail)
    distribution = level_distribution(levels, np.array([counts[level] for level in levels], float))
    return Categorical(name=column.name, recode=keyed(recipe.recode.get(column.name)), levels=levels, **distribution)


def _numeric(column: Numbers, recipe: Recipe) -> Numeric:
    name, (low, high) = column.name, column.range
    values = column.values[~column.missing] if column.missing.any() else column.values
    if name in recipe.units:
        check_unit(recipe.units[name])
    whole = low.is_integer() and high.is_integer() and bool((values == np.rint(values)).all())
    binary = whole and (low, high) == (0, 1) and name not in recipe.ranges
    return Numeric(
        name=name,
        recode=keyed(recipe.recode.get(name)),
        unit=recipe.units.get(name),
        knots=_knots(name, values, recipe.splines.get(name)),
        binary=binary,
        range=(low, high),
        fences=recipe.ranges.get(name) or ((0, 1) if binary else default_fences(low, high, whole)),
        **number_distribution(values, binary),
    )


def _date(column: Labels, recipe: Recipe) -> Numeric:
    """A date can identify a patient, so only the median's year is kept."""
    days = operand_of(column).values
    typical = np.round(np.median(days[np.isfinite(days)]) // DAYS_IN_A_YEAR * DAYS_IN_A_YEAR)
    return Numeric(name=column.name, recode=keyed(recipe.recode.get(column.name)), date=True, typical=float(typical))


def _knots(name: str, values: Floats, wanted: int | list[float] | None) -> list[float] | None:
    if not isinstance(wanted, int):
        return wanted
    knots = default_knots(values, wanted)
    if len(knots) < 3:
        detail = f"{shown(name)} has too many ties to place three knots. Give the knots, or leave the spline out."
        raise Unusable("too_few_values", detail)
    return knots
