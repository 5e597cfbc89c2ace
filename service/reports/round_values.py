"""Round values of a variable to show a reader, in place of values that are some patient's own."""

from math import ceil, floor, log10

import numpy as np

from service.modeling.design.inputs import Categorical, Numeric, Variable

SOME_DAY = 18_262
"""1 January 2020, in days since 1970."""


def usual_value(variable: Variable) -> float:
    """A round value near the typical one. An imported equation has none, and takes what it knows of the range."""
    if isinstance(variable, Categorical):
        return variable.typical or 0
    if variable.date:
        return variable.typical or SOME_DAY
    known = variable.knots or variable.fences or [0]
    return rounded(variable, float(np.median(known)) if variable.typical is None else variable.typical)


def step_of(variable: Numeric) -> float:
    """A power of ten that is a fair part of the spread. A long tail must not set it."""
    ends = variable.range or variable.fences or variable.knots
    if variable.binary or not ends or ends[0] == ends[-1]:
        return 1
    spread = variable.cuts[-1] - variable.cuts[0] if len(variable.cuts) > 1 else (ends[-1] - ends[0]) / 1.5
    return 10.0 ** floor(log10(spread))


def rounded_range(variable: Numeric) -> tuple[float, float] | None:
    """Rounded outwards, since the lowest and the highest value are each one patient's."""
    if not (ends := variable.range or variable.fences):
        return None
    step = step_of(variable) / 2
    low, high = floor(round(ends[0] / step, 9)) * step, ceil(round(ends[1] / step, 9)) * step
    return rounded(variable, low), rounded(variable, high)


def rounded(variable: Numeric, value: float) -> float:
    """To a tenth of a step, but to two significant digits at least."""
    return round(value, 1 - floor(log10(min(step_of(variable), abs(value) or 1)) + 1e-9))
