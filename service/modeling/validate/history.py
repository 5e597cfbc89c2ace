"""The predictions that one model has made for subjects, and their way back to values and tables."""

from dataclasses import dataclass
from math import isnan

import numpy as np
from numpy.typing import NDArray

from service.errors import Unusable, listed, shown
from service.modeling.design.inputs import Categorical, Input
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Label, keyed
from service.stats.arrays import Floats, Ints
from service.tables.cells import level_key
from service.tables.table import Column, Labels, Numbers, Table

SUBJECT_COLUMN = "patient_id"


@dataclass(frozen=True, eq=False)
class History:
    """`subjects` are numbered. `values` is (inputs, n), coded, NaN where imputed. `y` is NaN until it is known."""

    subjects: Ints
    days: NDArray[np.datetime64]
    values: Floats
    logits: Floats
    y: Floats

    def take(self, rows: Ints) -> "History":
        return History(self.subjects[rows], self.days[rows], self.values[:, rows], self.logits[rows], self.y[rows])

    def with_outcomes(self) -> "History":
        return self.take(np.flatnonzero(~np.isnan(self.y)))

    def clusters(self) -> Ints | None:
        """The subjects numbered from 0, if any of them has several predictions."""
        distinct, numbers = np.unique(self.subjects, return_inverse=True)
        return numbers if len(distinct) < len(numbers) else None


def decoded(predictor: Input, value: float) -> float | str | None:
    return None if isnan(value) else predictor.decode(value)


def is_event(model: Model, value: Label) -> bool:
    """The value may be one of the model's labels, or be written as in the training file, before `recode`."""
    spellings = [value, _outcome_recoding(model).get(level_key(value), value)]
    meanings = {model.outcome.code(spelling) for spelling in spellings if spelling is not None} & {0, 1}
    if len(meanings) == 1:
        return meanings == {1}
    cause = "means one thing before `recode` and another after" if meanings else "is not one of them"
    detail = f"The outcome's values are {listed(model.outcome.labels)}, and {shown(value)} {cause}."
    raise Unusable("unknown_outcome", f"{detail} You can also send `had_event`, true or false.")


def as_table(model: Model, history: History) -> Table:
    """Written so that the model reads its own coded values again. Subjects appear only as serial numbers."""
    columns = [_input_column(one, own) for one, own in zip(model.design.inputs, history.values, strict=True)]
    labels = model.outcome.labels
    if all(type(label) in (int, float) for label in labels):
        y = np.where(np.isnan(history.y), np.nan, np.where(history.y == 1, labels[1], labels[0]))
        columns.append(_column(model.outcome.column, y, None, _outcome_recoding(model)))
    else:
        columns.append(_column(model.outcome.column, history.y, list(map(str, labels)), _outcome_recoding(model)))
    if (follow_up := model.outcome.follow_up) and follow_up.time not in model.design.input_names:
        # A posted outcome is the status at the horizon.
        columns.append(Numbers(follow_up.time, np.full(len(history.y), float(follow_up.horizon))))
    if (clusters := history.clusters()) is not None:
        recipe = model.summary.recipe
        name = (recipe and recipe.patient_id) or SUBJECT_COLUMN
        while name in [column.name for column in columns]:
            name += "_"
        columns.append(Labels(name, clusters.astype(np.int32), [f"s{n + 1}" for n in range(clusters.max() + 1)]))
    return Table(columns)


def _outcome_recoding(model: Model) -> dict[str, Label | None]:
    recipe = model.summary.recipe
    return keyed(recipe.recode.get(model.outcome.column, {})) if recipe else {}


def _input_column(one: Input, values: Floats) -> Column:
    if isinstance(one, Categorical):
        return _column(one.name, values, one.levels, one.recode)
    if one.date:
        days = Numbers(one.name, values).as_labels()
        return Labels(one.name, days.codes, [str(one.decode(float(day))) for day in days.levels], "date")
    return _column(one.name, values, None, one.recode)


def _column(name: str, values: Floats, levels: list[str] | None, recode: dict[str, Label | None]) -> Column:
    numbers = Numbers(name, np.ascontiguousarray(values))
    if levels is None and not recode:
        return numbers
    labels = numbers.as_labels()
    texts = labels.levels if levels is None else [levels[int(index)] for index in labels.levels]
    # A value that `recode` would change is written as one that `recode` turns into it.
    origins = {level_key(new): old for old, new in recode.items() if level_key(new) in recode}
    written = [origins.get(level_key(text), text) for text in texts]
    return numbers if levels is None and written == texts else Labels(name, labels.codes, written)
