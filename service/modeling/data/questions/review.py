"""What a check sees: the prepared table in its eligible rows, and the columns that would reach the model."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from service.errors import shown
from service.modeling.data.candidates import Candidates, candidates_of, check_columns, training_table
from service.modeling.data.outcomes import find_outcome
from service.modeling.data.prepared import PreparedTable, Subset
from service.modeling.data.rows import Eligibility, eligibility, observed
from service.modeling.spec.options import roles_of
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import DataOptions, Recipe
from service.questions import Answer
from service.stats.arrays import Bools, Floats
from service.tables.table import Column, Numbers, Table


class Review(ABC):
    """`own` is the dataset under the request's options, and `table` is what the model reads: in training, the same."""

    options: DataOptions
    own: PreparedTable
    table: PreparedTable

    @property
    @abstractmethod
    def outcome(self) -> Outcome: ...

    @property
    @abstractmethod
    def measurements(self) -> dict[str, Column]:
        """The file's columns that reach the model, recoded, in the eligible rows."""

    def leaving_out(self, name: str) -> list[Answer]:
        """The answer that does without this column, if there is one."""
        return []

    @cached_property
    def eligible(self) -> Eligibility:
        return eligibility(self.own, self.options)

    @cached_property
    def columns(self) -> Subset:
        return Subset(self.table, self.eligible.rows)

    @cached_property
    def doubtful(self) -> dict[str, Column]:
        """The `measurements` that the user has not vouched for."""
        return {name: column for name, column in self.measurements.items() if not self.options.takes_as_is(name)}

    @cached_property
    def status(self) -> Floats:
        return observed(self.table, self.eligible.rows, self.outcome)

    @cached_property
    def counts(self) -> Floats | None:
        """How many patients each eligible row stands for. Faults in that column are refused later."""
        column = None if self.options.counts is None else self.columns[self.options.counts]
        return np.nan_to_num(column.values).clip(0, 2**40) if isinstance(column, Numbers) else None

    def n_patients(self, marked: Bools) -> int:
        return int(np.count_nonzero(marked) if self.counts is None else self.counts @ marked)

    def row(self, place: int | np.intp) -> int:
        """The number in the file of this eligible row."""
        return int(self.eligible.rows[place]) + 1


class TrainingReview(Review):
    def __init__(self, source: Table, recipe: Recipe) -> None:
        self.options = self.recipe = recipe
        self.own = self.table = training_table(source, recipe)
        self.roles = list(roles_of(recipe).values())
        check_columns(self.table, recipe)

    @cached_property
    def outcome(self) -> Outcome:
        """The checks of the outcome come first, and see to it that there is one."""
        outcome = find_outcome(self.columns[self.recipe.outcome], self.recipe)
        assert outcome is not None
        return outcome

    @cached_property
    def candidates(self) -> Candidates:
        return candidates_of(self.table, self.columns, self.recipe)

    @cached_property
    def measurements(self) -> dict[str, Column]:
        recipe, candidates = self.recipe, self.candidates
        names = [*candidates.names, *(name for name, reason in candidates.unfit.items() if reason == "constant")]
        names += filter(None, [recipe.offset, recipe.follow_up.time if recipe.follow_up else None])
        sources = dict.fromkeys(source for name in names for source in self.table.sources([name]))
        return {name: self.columns[name] for name in sources}

    def leaving_out(self, name: str) -> list[Answer]:
        if name not in (*self.candidates.names, *self.candidates.unfit) or name in self.recipe.singled_out:
            return []
        return [answer(f"Leave {shown(name)} out", exclude=[name])]


def answer(label: str, **change: Any) -> Answer:
    return Answer(label=label, set=change)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def as_is(label: str, name: str) -> Answer:
    return answer(label, as_is=[name])
