"""What a key that may only predict is told about a model. Nothing here describes few patients."""

from typing import Literal

from typing_extensions import TypedDict

from service.modeling.design.inputs import Input, Numeric
from service.modeling.design.learning import sorted_levels
from service.modeling.spec.recipe import Label
from service.reports.contrasts import rounded_range
from service.store.models import Version


class LevelChoice(TypedDict):
    """Send `value` to mean `level`. The two differ where the model's `recode` would change the level itself."""

    level: str
    value: str


class InputDescription(TypedDict):
    """A `number` may have a `unit` and a `range`. The other types have `levels`.

    `range` is that of the training rows, rounded outwards, or else an imported equation's own.
    Levels that few training rows hold are not listed, but /predict takes them.
    """

    name: str
    type: Literal["number", "binary", "category"]
    unit: str | None
    range: tuple[float, float] | None
    levels: list[LevelChoice]
    has_unlisted_levels: bool


class ModelInputs(TypedDict):
    """`imputes` tells whether a value may be null, and `explains` whether /predict takes `explain`."""

    model: str
    outcome: str
    event: Label
    threshold: float
    labels: dict[str, str]
    inputs: list[InputDescription]
    imputes: bool
    explains: bool


def describe_inputs(version: Version) -> ModelInputs:
    model = version.model
    return ModelInputs(
        model=version.id,
        outcome=model.outcome.column,
        event=model.outcome.event,
        threshold=model.summary.threshold,
        labels={},
        inputs=[_describe(column) for column in model.design.inputs],
        imputes=model.design.imputer is not None,
        explains=model.centre is not None,
    )


def _describe(column: Input) -> InputDescription:
    described = InputDescription(
        name=column.name, type="number", unit=None, range=None, levels=[], has_unlisted_levels=False
    )
    if not isinstance(column, Numeric):
        listed = sorted_levels(column.levels)
        choices = [_choice(column, level, column.levels.index(level)) for level in listed]
        described.update({"type": "category", "levels": choices, "has_unlisted_levels": False})
    elif column.binary:
        described.update({"type": "binary", "levels": [_choice(column, str(code), code) for code in (0, 1)]})
    else:
        described.update({"unit": column.unit, "range": rounded_range(column) if column.range else column.fences})
    return described


def _choice(column: Input, level: str, code: int) -> LevelChoice:
    """After `recode: {"1": 0, "2": 1}`, only a 2 is read as 1."""
    spellings = (spelling for spelling in (level, *column.recode) if column.code(spelling) == code)
    return LevelChoice(level=level, value=next(spellings, level))
