"""What a model predicts: which value of which column is the event, and by when."""

from math import inf, nan

import numpy as np
from pydantic import Field

from service.modeling.spec.recipe import FollowUp, Label
from service.schema import Schema
from service.stats.arrays import Floats
from service.tables.cells import level_key
from service.tables.table import Labels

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
TIME_UNITS = {"d": "day", "a": "year", "mo": "month", "wk": "week", "h": "hour", "min": "minute"}
"""In words, by UCUM code."""


class Outcome(Schema):
    column: str
    event: Label
    other: Label | None
    """None where an imported equation names only its event."""
    codes: dict[str, str] = Field(default_factory=dict)
    """A labelled file's codes for those values. Its 1 may well stand for "No"."""
    follow_up: FollowUp | None = None
    time_unit: str | None = None
    """The UCUM unit of the horizon, if `units` gave one for the time's column."""

    @property
    def horizon(self) -> float | None:
        return self.follow_up.horizon if self.follow_up else None

    @property
    def labels(self) -> tuple[Label, Label]:
        """The non-event, then the event."""
        return f"not {self.event}" if self.other is None else self.other, self.event

    def code(self, cell: object) -> float:
        """1 for the event, 0 for the other value, and infinity for neither. `yes` stands for 1, and so on."""
        key = level_key(self.codes.get(level_key(cell), cell))
        event, other = level_key(self.event), level_key(self.labels[0])
        if key in (event, other):
            return float(key == event)
        if key in TRUTH and {TRUTH.get(event), TRUTH.get(other)} == {True, False}:
            return float(TRUTH[key] == TRUTH[event])
        return inf

    def code_column(self, column: Labels) -> Floats:
        """As `code`, with NaN for a missing cell."""
        coded = [self.code(level) for level in column.levels]
        if self.other is None and sorted(coded) == [1, inf]:
            coded[coded.index(inf)] = 0
        return np.array([*coded, nan])[column.codes]


def is_same(first: object, second: object) -> bool:
    """Whether two labels are one value, as `1` and `yes` are."""
    keys = level_key(first), level_key(second)
    return keys[0] == keys[1] or (keys[0] in TRUTH and TRUTH[keys[0]] == TRUTH.get(keys[1]))


def opposite(event: Label) -> Label | None:
    """The plain opposite of 1, yes and the like."""
    if isinstance(event, bool):
        return not event
    if not isinstance(event, str):
        return int(1 - event) if event in (0, 1) else None
    return ({"no": "yes"} | OPPOSITES | {no: yes for yes, no in OPPOSITES.items() if no != "no"}).get(level_key(event))
