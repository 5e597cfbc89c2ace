"""Which of the outcome's two values is the event."""

from math import inf, nan

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.spec.recipe import Label
from service.schema import Schema
from service.stats.arrays import Floats
from service.tables.cells import level_key
from service.tables.table import Column, Numbers

OPPOSITES = {
    "1": "0",
    "true": "false",
    "t": "f",
    "yes": "no",
    "y": "n",
    "ja": "nein",
    "wahr": "falsch",
    "oui": "non",
    "vrai": "faux",
    "sí": "no",
    "si": "no",
}
TRUTH = dict.fromkeys(OPPOSITES, True) | dict.fromkeys(OPPOSITES.values(), False)


class Outcome(Schema):
    column: str
    event: Label
    other: Label | None
    """None where an imported equation names only its event."""

    @property
    def labels(self) -> tuple[Label, Label]:
        """The non-event, then the event."""
        return f"not {self.event}" if self.other is None else self.other, self.event

    def code(self, cell: object) -> float:
        """1 for the event, 0 for the other value, and infinity for neither. `yes` stands for 1, and so on."""
        key, event, other = level_key(cell), level_key(self.event), level_key(self.labels[0])
        if key in (event, other):
            return float(key == event)
        if key in TRUTH and {TRUTH.get(event), TRUTH.get(other)} == {True, False}:
            return float(TRUTH[key] == TRUTH[event])
        return inf

    def code_column(self, column: Column) -> Floats:
        labels = column.as_labels()
        coded = [self.code(level) for level in labels.levels]
        if self.other is None and sorted(coded) == [1, inf]:
            coded[coded.index(inf)] = 0
        if inf in coded:
            stray = coded.index(inf)
            detail = (
                f"The outcome {shown(self.column)} is {shown(labels.levels[stray])} in row "
                f"{np.argmax(labels.codes == stray) + 1}, but the model's two values are {listed(self.labels)}."
            )
            raise Unusable("unknown_outcome", detail)
        return np.array([*coded, nan])[labels.codes]


def find_outcome(column: Column, event: Label | None) -> Outcome:
    levels = column.as_labels().levels
    if len(levels) != 2:
        detail = f"The outcome {shown(column.name)} must hold two values, but holds {len(levels)}"
        remedy = f": {listed(levels)}. Merge or drop values with `recode`." if len(levels) > 2 else "."
        raise Unusable("outcome_not_binary", detail + remedy)
    first, second = (_number(level) for level in levels) if isinstance(column, Numbers) else levels
    for pair in ((first, second), (second, first)):
        outcome = Outcome(column=column.name, event=pair[0], other=pair[1])
        if outcome.code(True if event is None else event) == 1:
            return outcome
    detail = f"The outcome {shown(column.name)} holds {listed(levels)}. Give one of them as `event`."
    raise Unusable("event_needed" if event is None else "unknown_event", detail)


def opposite(event: Label) -> Label | None:
    """The plain opposite of 1, yes and the like."""
    if isinstance(event, bool):
        return not event
    if not isinstance(event, str):
        return int(1 - event) if event in (0, 1) else None
    return ({"no": "yes"} | OPPOSITES | {no: yes for yes, no in OPPOSITES.items() if no != "no"}).get(level_key(event))


def _number(text: str) -> Label:
    number = float(text)
    return text if abs(number) >= 2**53 else int(number) if number.is_integer() else number
