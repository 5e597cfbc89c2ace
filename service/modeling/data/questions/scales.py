"""The question about a column that seems to be in two units, or to have a slipped decimal point."""

from collections.abc import Iterator
from math import log

import numpy as np

from service.errors import shown
from service.modeling.data.questions.review import Review, answer, as_is, counted
from service.modeling.design.expression import Operation, columns_in, walk
from service.questions import Question
from service.stats.arrays import Floats
from service.tables.column_names import words_of
from service.tables.table import Numbers

LEAST_FACTOR = 3
LEAST_GAP = 3.5
"""In standard deviations of the larger group, on the log scale."""
LEAST_GAP_NEAR_ZERO = 8
"""The logarithms of values near zero lie far apart, so a few low values must stand this far off."""
CLOCKS = ("time", "date", "hour")
"""Such a column may be written as 2350 or 123197, and wraps round."""
RARE = 0.005
FEWEST_VALUES = 10
FEWEST_ROWS = 30
SAMPLE_ROWS = 5000


def two_units(review: Review) -> Iterator[Question]:
    for name, column in review.doubtful.items():
        if not isinstance(column, Numbers) or name in review.options.within or _is_converted(review, name):
            continue
        low, high = column.range
        if low < 0 or not high > LEAST_FACTOR * low or words_of(name) in CLOCKS:
            continue
        # A gap among all the values is also one among some of them, and those are quicker to sort.
        some = np.append(column.values[:: len(column) // SAMPLE_ROWS + 1], column.range)
        if _split(some) and (split := _split(column.values)):
            yield _question(column, *split)


def _split(values: Floats) -> tuple[Floats, Floats] | None:
    """The larger and the smaller group of the positive values, if a wide gap parts them."""
    ordered = np.sort(values[values > 0])
    if len(ordered) < FEWEST_ROWS:
        return None
    logs = np.log(ordered)
    gaps = np.diff(logs)
    for place in sorted(np.flatnonzero(gaps > log(LEAST_FACTOR)).tolist(), key=lambda place: -gaps[place]):
        smaller, larger = sorted((ordered[: place + 1], ordered[place + 1 :]), key=len)
        is_low = smaller[0] < larger[0]
        if len(np.unique(larger)) < FEWEST_VALUES or (is_low and len(smaller) > 2 and smaller[0] == smaller[-1]):
            continue  # Doses in steps, or one stand-in for whatever is below a limit of detection.
        is_near_zero = is_low and len(smaller) <= max(2, RARE * len(ordered))
        if is_near_zero and not (ordered % 1).any():
            continue  # A small whole number has no point that could have slipped.
        if gaps[place] > (LEAST_GAP_NEAR_ZERO if is_near_zero else LEAST_GAP) * np.log(larger).std():
            return larger, smaller
    return None


def _is_converted(review: Review, name: str) -> bool:
    """Whether an expression takes the column one way or another, as `chol / 38.67 if chol > 30 else chol` does."""
    nodes = (node for table in (review.own, review.table) for tree in table.trees.values() for node in walk(tree))
    choices = (node for node in nodes if isinstance(node, Operation) and node.operator == "if")
    return any(name in columns_in(branch) for choice in choices for branch in choice.operands[1:])


def _question(column: Numbers, larger: Floats, smaller: Floats) -> Question:
    name, is_high = column.name, smaller[0] > larger[0]
    below, above = (larger[-1], smaller[0]) if is_high else (smaller[-1], larger[0])
    border = float(f"{np.sqrt(below * above):.2g}")
    limits = [0, border] if is_high else [border, float(f"{LEAST_FACTOR * larger[-1]:.2g}")]
    factor = np.exp(abs(np.median(np.log(smaller)) - np.median(np.log(larger))))
    own = name if name.isidentifier() else f"col({name!r})"
    conversion = f"{own} {'/' if is_high else '*'} factor if {own} {'>' if is_high else '<'} {border:g} else {own}"
    rows = counted(len(smaller), "row")
    detail = (
        f"{shown(name)} runs from {larger[0]:g} to {larger[-1]:g}, but in {rows} it is about {factor:.3g} times as "
        f"{'high' if is_high else 'low'}. That may be another unit or a slipped point. To convert those values, "
        f"`derive` a column as `{conversion}`, with the true factor."
    )
    answers = [answer(f"Leave out the {rows}", within={name: limits}), as_is("They are true values", name)]
    return Question(code="two_units", column=name, detail=detail, answers=answers)
