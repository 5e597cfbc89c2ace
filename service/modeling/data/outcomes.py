"""Find the event in an outcome's column."""

import numpy as np

from service.modeling.data.prepared import labelled
from service.modeling.spec.outcome import Outcome, is_same
from service.modeling.spec.recipe import Label, Recipe
from service.tables.cells import level_key
from service.tables.table import Column, Labels, number_text


def find_outcome(column: Column, recipe: Recipe) -> Outcome | None:
    """None unless `event`, or else a plain 1 or yes, tells which value is the event."""
    values, wanted = values_of(column), True if recipe.event is None else labelled(column, recipe.event)
    held = set(map(level_key, values))
    codes = column.value_labels if isinstance(column, Labels) else {}
    shared = {
        "column": column.name,
        "codes": {code: label for code, label in codes.items() if level_key(label) in held and code not in held},
        "follow_up": recipe.follow_up,
        "time_unit": recipe.units.get(recipe.follow_up.time) if recipe.follow_up else None,
    }
    if recipe.follow_up:
        event, censored = _among(values, wanted), labelled(column, recipe.follow_up.censored)
        # Without a 0 beside it, a 1 is as likely to mean censored as to mean the event.
        if event is None or (recipe.event is None and len(values) > 1 and _among(values, censored) is None):
            return None
        return Outcome(**shared, event=event, other=censored if (own := _among(values, censored)) is None else own)
    for event, other in (values, values[::-1]):
        if Outcome(column=column.name, event=event, other=other).code(wanted) == 1:
            return Outcome(**shared, event=event, other=other)
    return None


def values_of(column: Column) -> list[Label]:
    """The distinct values. Numbers stay numbers."""
    if isinstance(column, Labels):
        return list(column.levels)
    present = column.values[~column.missing]
    is_binary = len(present) and np.isin(present, column.range).all()  # Far quicker than sorting.
    distinct = sorted(set(column.range)) if is_binary else np.unique(present).tolist()
    return [_label(number) for number in distinct]


def _among(values: list[Label], wanted: Label) -> Label | None:
    return next((value for value in values if is_same(value, wanted)), None)


def _label(number: float) -> Label:
    return number_text(number) if abs(number) >= 2**53 else int(number) if number.is_integer() else number
