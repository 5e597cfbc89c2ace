"""What a key that may only predict is told about a model. Nothing here describes few patients."""

from math import ceil, floor, log10
from typing import Literal

from typing_extensions import TypedDict

from service.modeling.design.inputs import Input, Numeric
from service.modeling.design.learning import sorted_levels
from service.modeling.spec.recipe import Label
from service.store.models import Version


class LevelChoice(TypedDict):
    """Send `value` to mean `level`. The two differ where the model's `recode` would change the level itself."""

    level: str
    value: str


class InputDescription(TypedDict):
    """A `number` may have a `unit` and a `range`. A `date` is sent as `2024-01-31`. The other types have `levels`.

    `range` is that of the training rows, rounded outwards, or else an imported equation's own.
    Levels that fewer than ten training rows hold are not listed, but /predict takes them.
    """

    name: str
    type: Literal["number", "date", "binary", "category"]
    unit: str | None
    range: tuple[float, float] | None
    levels: list[LevelChoice]
    has_unlisted_levels: bool


class ModelInputs(TypedDict):
    """With a `horizon`, the risk is that of the event by then: in `time_unit`, or else that of the column `time`.

    `imputes` tells whether any value may be null, and `explains` whether /predict takes `explain`.
    """

    model: str
    outcome: str
    event: Label
    horizon: float | None
    time: str | None
    time_unit: str | None
    threshold: float
    labels: dict[str, str]
    inputs: list[InputDescription]
    imputes: bool
    explains: bool


def describe_inputs(version: Version) -> ModelInputs:
    model, outcome = version.model, version.model.outcome
    time = outcome.follow_up.time if outcome.follow_up else None
    named = {outcome.column, time, *model.design.variables}
    return ModelInputs(
        model=version.id,
        outcome=outcome.column,
        event=outcome.event,
        horizon=outcome.horizon,
        time=time,
        time_unit=outcome.time_unit,
        threshold=model.summary.threshold,
        labels={column: label for column, label in model.summary.labels.items() if column in named},
        inputs=[_describe(column) for column in model.design.inputs],
        imputes=model.design.imputer is not None,
        explains=model.centre is not None,
    )


def _describe(column: Input) -> InputDescription:
    described = InputDescription(
        name=column.name, type="number", unit=None, range=None, levels=[], has_unlisted_levels=False
    )
    if not isinstance(column, Numeric):
        common = {level: code for code, level in enumerate(column.levels) if level not in column.rare}
        choices = [_choice(column, level, common[level]) for level in sorted_levels(list(common))]
        described.update({"type": "category", "levels": choices, "has_unlisted_levels": bool(column.rare)})
    elif column.date:
        described.update({"type": "date"})
    elif column.binary:
        described.update({"type": "binary", "levels": [_choice(column, str(code), code) for code in (0, 1)]})
    else:
        described.update({"unit": column.unit, "range": _range(column)})
    return described


def _range(column: Numeric) -> tuple[float, float] | None:
    """Each end is one patient's value, so it moves outwards to half of the largest power of ten in the width.

    The result is never wider than the fences, which a user may have set inside the training rows' range.
    """
    if column.range is None:
        return column.fences
    (low, high), (lowest_allowed, _, _, highest_allowed) = column.range, column.limits
    power = floor(log10(high - low or abs(high) or 1))
    step = 10.0**power / 2
    low, high = (round(steps * step, 1 - power) for steps in (floor(low / step), ceil(high / step)))
    return max(low, lowest_allowed), min(high, highest_allowed)


def _choice(column: Input, level: str, code: int) -> LevelChoice:
    """After `recode: {"1": 0, "2": 1}`, only a 2 is read as 1."""
    spellings = (spelling for spelling in (level, *column.recode) if column.code(spelling) == code)
    return LevelChoice(level=level, value=next(spellings, level))
