"""A dataset other than a model's own, prepared for that model."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from service.errors import Unusable, shown
from service.modeling.data.cohort import coded_inputs
from service.modeling.data.prepared import PreparedTable, with_file_labels
from service.modeling.data.questions import codes, gaps, levels, outcome, rows, scales, unknown_values
from service.modeling.data.questions.asking import Check, settled
from service.modeling.data.questions.review import Review, answer
from service.modeling.data.rows import eligibility
from service.modeling.design.derivation import ancestry, blaming, parsed
from service.modeling.design.inputs import Categorical, Input
from service.modeling.spec.model import Model
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import DataOptions, NewData
from service.questions import Question
from service.stats.arrays import Bools, Floats, Ints
from service.tables.table import Column, Numbers, Table


class NewDataReview(Review):
    """`options` include what they take over from the model's recipe."""

    options: NewData

    def __init__(self, model: Model, source: Table, options: NewData) -> None:
        self.model, self.own = model, own_table(source, options)
        for name in (*options.recode, *options.named_as_is):
            self.own[name]
        self.table = _model_table(model, self.own)
        self.options = _with_roles(options, model, self.table.names)

    @cached_property
    def outcome(self) -> Outcome:
        stored, given = self.model.outcome, self.options.follow_up
        if given is None:
            return stored
        if stored.horizon not in (None, given.horizon):
            detail = f"The model gives the risk by {stored.horizon:g}, so `follow_up` cannot have another `horizon`."
            raise Unusable("another_horizon", detail)
        censored = stored.other if given.censored == 0 and stored.other is not None else given.censored
        return stored.model_copy(update={"follow_up": given, "other": censored})

    @cached_property
    def measurements(self) -> dict[str, Column]:
        """Those in which the model meets something new."""
        found: dict[str, Column] = {}
        for variable in self.model.design.inputs:
            if variable.name in self.own.trees:
                found |= {name: self.columns.of(self.own.raw(name)) for name in self.own.sources([variable.name])}
            elif not _is_familiar(variable, self.columns[variable.name]):
                found[variable.name] = self.columns[variable.name]
        return found

    @cached_property
    def values(self) -> Floats:
        """(inputs, all rows), coded."""
        return np.array(coded_inputs(self.table, self.model.design)).reshape(-1, self.table.n_rows)

    @cached_property
    def gaps(self) -> dict[str, Bools]:
        """For all rows: where each column that the model needs is missing, and cannot be filled."""
        design = self.model.design
        if design.imputer:
            return dict.fromkeys(design.input_names, np.asarray(np.isnan(self.values).all(axis=0)))
        with blaming("derive"):
            columns = design.columns(self.values)
        return {name: np.isnan(columns[name]) for name in design.used}


def eligible_patients(source: Table, options: DataOptions) -> tuple[Table, Ints]:
    """A dataset to be scored under `derive` and `where`, and the rows that `where` admits."""
    table = own_table(source, options)
    admitted = eligibility(table, options).rows
    table.check_calculable(table.trees, admitted)
    return table, admitted


def own_table(source: Table, options: DataOptions) -> PreparedTable:
    table = PreparedTable(source, options.recode, options.derive)
    for name in options.derive:
        table[name]
    return table


def review_new_data(model: Model, source: Table, options: NewData) -> NewDataReview:
    own = NewData(**{name: getattr(options, name) for name in NewData.model_fields})
    return settled(with_file_labels(own, source), lambda answered: NewDataReview(model, source, answered), CHECKS)


def _model_table(model: Model, own: PreparedTable) -> PreparedTable:
    """The model's `recode` and `derive` on top of the dataset's. An outcome that the dataset has is not derived."""
    design, recipe = model.design, model.summary.recipe
    derive = {column.name: column.expression for column in design.derived}
    categorical = [name for name, variable in design.variables.items() if isinstance(variable, Categorical)]
    if recipe is None:
        return PreparedTable(own, {}, derive, categorical)
    trees = parsed({name: text for name, text in recipe.derive.items() if name in derive or name not in own.names})
    possible = [name for name in trees if name in derive or set(ancestry(trees, [name])[0]) <= set(own.names)]
    if recipe.outcome in trees:
        possible += ancestry(trees, [recipe.outcome])[1]
    derive = {name: text for name, text in recipe.derive.items() if name in possible}
    return PreparedTable(own, recipe.recode, derive, categorical)


def _with_roles(options: NewData, model: Model, names: list[str]) -> NewData:
    recipe = model.summary.recipe
    if recipe is None:
        return options
    roles = [role for role in ("patient_id", "counts", "weights") if getattr(options, role) is None]
    inherited = {role: getattr(recipe, role) for role in roles if getattr(recipe, role) in names}
    if options.independent_rows:
        inherited.pop("patient_id", None)
    inherited["independent_rows"] = options.independent_rows or recipe.independent_rows
    return options.model_copy(update=inherited)


def _is_familiar(variable: Input, column: Column) -> bool:
    if isinstance(column, Numbers):
        low, high = (None if isinstance(variable, Categorical) else variable.range) or (np.inf, -np.inf)
        return low <= column.range[0] < column.range[1] <= high
    return len(column.levels) > 1 and np.inf not in map(variable.code, column.levels)


def _lacking_time(review: NewDataReview) -> Iterator[Question]:
    follow_up = review.outcome.follow_up
    if follow_up and follow_up.time not in review.table.names and review.options.follow_up is None:
        time, horizon = follow_up.time, follow_up.horizon
        detail = (
            f"The model gives the risk by {horizon:g}, but the dataset has no time {shown(time)}. "
            "If it has one under another name, give that in `follow_up`."
        )
        complete = answer(f"Every outcome is the status at {horizon:g}", derive={time: repr(horizon)})
        yield Question(code="time_needed", column=time, detail=detail, answers=[complete])


def _unknown_outcome(review: NewDataReview) -> Iterator[Question]:
    name, recipe = review.outcome.column, review.model.summary.recipe
    if _can_recode(review, name) and name not in review.table.trees and not (recipe and name in recipe.recode):
        yield from unknown_values.about_outcome(review)


def _unknown_levels(review: NewDataReview) -> Iterator[Question]:
    for variable in review.model.design.inputs:
        if variable.name in review.measurements and _can_recode(review, variable.name):
            yield from unknown_values.about_levels(variable, review.columns[variable.name])


def _can_recode(review: NewDataReview, name: str) -> bool:
    """Whether the dataset's `recode` would meet this column's values: it is no copy of one that it replaces."""
    return name in review.own.names and not (name in review.own.trees and name in review.own.source.names)


def _incomplete_rows(review: NewDataReview) -> Iterator[Question]:
    """A model that imputes drops only the rows with no value at all, as it would refuse such a patient."""
    if review.options.missing is None and not (review.options.takes_as_is() or review.model.design.imputer):
        known = ~np.isnan(review.status)
        lacking = {name: own[review.eligible.rows] & known for name, own in review.gaps.items() if own.any()}
        if detail := gaps.too_many_incomplete(review, lacking):
            detail += " A model trained with `missing` can fill them."
            yield Question(code="incomplete_rows", column=None, detail=detail, answers=[gaps.DROPPING])


CHECKS: Sequence[Check[NewDataReview]] = (
    _lacking_time,
    _unknown_outcome,
    rows.copied_rows,
    rows.repeated_patients,
    levels.stray_text,
    rows.table_of_counts,
    codes.missing_codes,
    levels.ticks,
    _unknown_levels,
    scales.two_units,
    outcome.unknown_outcomes,
    _incomplete_rows,
)
