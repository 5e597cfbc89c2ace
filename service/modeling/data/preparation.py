"""From a table and a recipe to the cohort that will be fitted."""

from dataclasses import dataclass

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.candidates import Candidates, training_table
from service.modeling.data.cohort import Cohort, coded_inputs, cohort_of
from service.modeling.data.prepared import PreparedTable, Subset
from service.modeling.data.questions.asking import review_training
from service.modeling.data.rows import CohortRows, eligibility, enrol
from service.modeling.data.screening import unfit
from service.modeling.design.derivation import ancestry
from service.modeling.design.design import Derived, Design
from service.modeling.design.imputer import Imputer
from service.modeling.design.inputs import Numeric, Variable
from service.modeling.design.learning import learn_variable
from service.modeling.spec.model import ExclusionReason
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import LARGEST, Recipe
from service.settings import Limits
from service.stats.arrays import Bools, independent_columns
from service.stats.fit.estimators import ESTIMATORS
from service.tables.table import Column, Numbers, Table

ALIASED: ExclusionReason = "linear combination of earlier columns"
LARGEST_OFFSET = 100


@dataclass(frozen=True, eq=False)
class Preparation:
    recipe: Recipe
    """With a labelled file's labels in place of its codes."""
    cohort: Cohort
    outcome: Outcome
    excluded: dict[str, ExclusionReason]
    gaps: dict[str, int]
    """How many eligible rows lack the outcome, and each input, where any do."""


def prepare(source: Table, recipe: Recipe, limits: Limits) -> Preparation:
    """Ask whatever is in doubt, and then learn the design."""
    if source.n_rows * len(recipe.derive) > limits.max_cells:
        detail = f"{source.n_rows} rows × {len(recipe.derive)} derived columns is past the limit of {limits.max_cells}."
        raise Unusable("too_many_cells", detail)
    review = review_training(source, recipe)
    recipe = review.recipe
    table, eligible, outcome, candidates = review.table, review.eligible, review.outcome, review.candidates
    table.check_calculable([*candidates.names, *candidates.unfit, *review.roles], eligible.rows)

    # Excluding a column brings back the rows that its gaps had dropped, so the design is learned again.
    while True:
        candidates.check(recipe)
        used = recipe.with_offset(candidates.names)
        enrolled = enrol(table, eligible, outcome, _incomplete(table, used, recipe), recipe, limits)
        _check_both_outcomes(enrolled, used)
        rows = Subset(table, enrolled.rows)
        faults: dict[str, ExclusionReason] = {name: "constant" for name in candidates.names if _is_constant(rows[name])}
        if not faults:
            design = _learn_design(table, rows, candidates, recipe)
            design.check(limits, rows.n_rows)
            cohort = cohort_of(enrolled, _with_imputer(design, enrolled, recipe) if recipe.imputes else design)
            faults = _aliased(cohort, recipe)
        if not faults:
            break
        candidates = candidates.without(faults)

    if cohort.patients is not None and cohort.patients.max() < 1:
        raise Unusable("too_few_patients", f"{shown(recipe.patient_id)} holds one patient only.")
    gaps = {name: review.n_patients(review.columns[name].missing) for name in (outcome.column, *design.input_names)}
    in_order = {name: candidates.unfit[name] for name in table.names if name in candidates.unfit}
    return Preparation(recipe, cohort, outcome, in_order, {name: count for name, count in gaps.items() if count})


def prepare_again(source: Table, design: Design, outcome: Outcome, recipe: Recipe) -> Cohort:
    """The cohort from which this design was learned."""
    table = training_table(source, recipe)
    incomplete = _incomplete(table, design.used, recipe)
    return cohort_of(enrol(table, eligibility(table, recipe), outcome, incomplete, recipe), design)


def _incomplete(table: PreparedTable, used: list[str], recipe: Recipe) -> Bools:
    incomplete = np.zeros(table.n_rows, bool)
    for name in () if recipe.imputes else used:
        incomplete |= table[name].missing
    return incomplete


def _check_both_outcomes(enrolled: CohortRows, used: list[str]) -> None:
    if 0 < enrolled.y.sum() < len(enrolled.y):
        return
    detail = f"The {len(enrolled.y)} usable rows do not hold both values of the outcome."
    if "missing" in enrolled.flow.left_out:
        worst = max(used, key=lambda name: int(enrolled.table[name].missing.sum()))
        detail += f' {shown(worst)} has the most gaps: leave it out of `predictors`, or set `missing: "impute"`.'
    raise Unusable("too_few_rows", detail)


def _is_constant(column: Column) -> bool:
    return not column.range[0] < column.range[1] if isinstance(column, Numbers) else len(column.levels) < 2


def _learn_design(table: PreparedTable, rows: Subset, candidates: Candidates, recipe: Recipe) -> Design:
    used = recipe.with_offset(candidates.names)
    if recipe.offset is not None:
        _check_offset(rows[recipe.offset])
    inputs = dict.fromkeys(source for name in used for source in table.sources([name]))
    if used and not inputs:
        raise Unusable("no_predictors", "The model would take no value of a patient. Name some `predictors`.")
    variables = {name: _learn_input(rows[name], recipe, is_predictor=name in used) for name in inputs}
    dates = {name for name, variable in variables.items() if isinstance(variable, Numeric) and variable.date}
    for name in (name for name in used if name in table.trees):
        variables[name] = _learn_derived(rows[name], recipe, from_dates=not dates.isdisjoint(table.sources([name])))
    derived = [
        Derived(name=name, expression=recipe.derive[name], variable=variables.get(name))
        for name in ancestry(table.trees, used)[1]
    ]
    return Design(
        inputs=[variables[name] for name in inputs],
        derived=derived,
        names=candidates.names,
        interactions=recipe.interactions,
        offset=recipe.offset,
    )


def _learn_input(column: Column, recipe: Recipe, is_predictor: bool) -> Variable:
    """The model keeps an input's levels, so these must not be names or notes."""
    fault = None if is_predictor else unfit(column, column.name in recipe.categorical, named=True)
    if fault == "empty" or (fault in ("identifier", "free text") and not isinstance(column, Numbers)):
        detail = f"`derive` cannot make a predictor from {shown(column.name)} ({fault}). Use it in `where` alone."
        raise Unusable("unusable_predictor", detail)
    return learn_variable(column, recipe)


def _learn_derived(column: Column, recipe: Recipe, from_dates: bool) -> Variable:
    """Fences belong to the inputs. A date has none, so there the result is fenced."""
    variable = learn_variable(column, recipe)
    if not isinstance(variable, Numeric):
        return variable
    if max(map(abs, variable.range or (0,))) > LARGEST:
        raise Unusable("not_finite", f"`derive`, {shown(column.name)}: a result is too large to be a measurement.")
    return variable if from_dates else variable.changed(fences=None)


def _check_offset(column: Column) -> None:
    if not (isinstance(column, Numbers) and max(map(abs, column.range)) <= LARGEST_OFFSET):
        detail = f"The `offset` {shown(column.name)} must hold log-odds: numbers within ±{LARGEST_OFFSET}."
        raise Unusable("bad_offset", detail)


def _with_imputer(design: Design, enrolled: CohortRows, recipe: Recipe) -> Design:
    if not design.inputs:
        return design
    measured = np.array(coded_inputs(enrolled.table, design))[:, enrolled.rows]
    imputer = Imputer.learn(design.inputs, measured, recipe.missing == "multiple", enrolled.weights)
    return design.changed(imputer=imputer)


def _aliased(cohort: Cohort, recipe: Recipe) -> dict[str, ExclusionReason]:
    n_rows, width = cohort.sample.x.shape
    if width > n_rows:
        if ESTIMATORS[recipe.estimator].takes_penalty and not recipe.select:
            return {}
        detail = f'{n_rows} rows cannot fit {width} terms. Name fewer `predictors`, or use `estimator: "ridge"` alone.'
        raise Unusable("too_few_rows", detail)
    dependent = ~independent_columns(cohort.sample.x.T @ cohort.sample.x)
    names = [name for name in cohort.blocks_of(dependent) if name in cohort.design.names and name not in recipe.splines]
    if dependent.any() and not names:
        detail = (
            f"The rows cannot tell {listed(np.array(cohort.design.terms)[dependent])} from earlier terms. "
            "Merge levels with `recode`, move the knots, or leave that interaction or spline out."
        )
        raise Unusable("unusable_term", detail)
    return dict.fromkeys(names, ALIASED)
