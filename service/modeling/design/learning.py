"""Learn one predictor from its training rows: its levels or knots, its range and its fences."""

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.recoding import keyed
from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.design.units import check_unit
from service.modeling.spec.recipe import Recipe
from service.stats.arrays import Bools, Floats
from service.stats.splines import default_knots
from service.tables.cells import level_key, to_number
from service.tables.table import Column, Labels, Numbers

PROFILE_ROWS = 20_000


def learn_predictor(column: Column, rows: Bools, recipe: Recipe) -> Input | None:
    """None if the column is constant in these rows."""
    present = rows & ~column.missing
    if isinstance(column, Numbers):
        return _numeric(column.name, column.values if present.all() else column.values[present], recipe)
    for option in ("splines", "units", "ranges"):
        if column.name in getattr(recipe, option):
            raise Unusable("not_numeric", f"`{option}` names {shown(column.name)}, which is categorical.")
    return _categorical(column, present, recipe)


def sorted_levels(levels: list[str]) -> list[str]:
    """Numbers by value, then text without regard to case."""
    return sorted(levels, key=lambda level: ((number := to_number(level)) is None, number or 0, level_key(level)))


def _categorical(column: Labels, present: Bools, recipe: Recipe) -> Categorical | None:
    counted = np.bincount(column.codes[present], minlength=len(column.levels)).tolist()
    counts = {level: count for level, count in zip(column.levels, counted, strict=True) if count}
    if len(counts) < 2:
        return None
    levels = sorted_levels(list(counts))
    if column.name in recipe.reference:
        wanted = level_key(recipe.reference[column.name])
        levels.sort(key=lambda level: level_key(level) != wanted)
        if level_key(levels[0]) != wanted:
            detail = f"The `reference` of {shown(column.name)} must be one of {listed(levels)}, not {shown(wanted)}."
            raise Unusable("unknown_level", detail)
    shares = np.array([counts[level] for level in levels]) / present.sum()
    return Categorical(
        name=column.name,
        recode=keyed(recipe.recode.get(column.name, {})),
        levels=levels,
        typical=int(shares.argmax()),
        shares=shares.tolist(),
    )


def _numeric(name: str, values: Floats, recipe: Recipe) -> Numeric | None:
    low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    if not low < high:
        return None
    if name in recipe.units:
        check_unit(recipe.units[name])
    binary = (low, high) == (0, 1) and not (values * (1 - values)).any() and name not in recipe.ranges
    few = values if len(values) <= PROFILE_ROWS else np.random.default_rng(0).choice(values, PROFILE_ROWS)
    ordered = np.sort(few)
    deciles = ordered[(len(ordered) * np.arange(1, 10) - 1) // 10]
    cuts = np.unique(np.minimum(deciles, ordered[max(ordered.searchsorted(ordered[-1]) - 1, 0)]))
    return Numeric(
        name=name,
        recode=keyed(recipe.recode.get(name, {})),
        unit=recipe.units.get(name),
        knots=_knots(name, values, recipe.splines.get(name)),
        binary=binary,
        range=(low, high),
        fences=recipe.ranges.get(name) or ((0, 1) if binary else _fences(low, high)),
        typical=float(deciles[4] if binary else np.median(ordered)),
        cuts=cuts.tolist(),
        shares=(np.diff(np.r_[0, ordered.searchsorted(cuts, "right"), len(ordered)]) / len(ordered)).tolist(),
    )


def _fences(low: float, high: float) -> tuple[float, float]:
    """One range-width out. For a positive quantity, one ratio out, which catches a slip of unit."""
    if low <= 0:
        return 2 * low - high, 2 * high - low
    ratio = high / low
    return low / ratio if ratio < 10 else 2 * low - high, high * min(ratio, 10)


def _knots(name: str, values: Floats, wanted: int | list[float] | None) -> list[float] | None:
    if not isinstance(wanted, int):
        return wanted
    knots = default_knots(values, wanted)
    if len(knots) < 3:
        detail = f"{shown(name)} has too many ties to place three knots. Give the knots, or leave the spline out."
        raise Unusable("too_few_values", detail)
    return knots
