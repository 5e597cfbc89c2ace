"""From a table and a recipe to the cohort that will be fitted, refusing the traps on the way."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.cohort import Cohort, gather
from service.modeling.data.recoding import recoded
from service.modeling.data.screening import Reason, check_numbers, is_repeated_patient_id, separates_alone, unfit
from service.modeling.design.design import Design
from service.modeling.design.imputer import Imputer
from service.modeling.design.learning import learn_predictor
from service.modeling.predict.patients import from_table
from service.modeling.spec.outcome import Outcome, find_outcome
from service.modeling.spec.recipe import Recipe
from service.settings import Limits
from service.stats.arrays import Bools, independent_columns
from service.tables.table import Column, Numbers, Table

ALIASED: Reason = "linear combination of earlier columns"


@dataclass(frozen=True, eq=False)
class Prepared:
    cohort: Cohort
    outcome: Outcome
    excluded: dict[str, Reason]
    gaps: dict[str, int]
    """How many cells are missing in the outcome and in each predictor, where any are."""


def prepare(table: Table, recipe: Recipe, limits: Limits) -> Prepared:
    outcome_column = recoded(table[recipe.outcome], recipe.recode.get(recipe.outcome))
    outcome, known = find_outcome(outcome_column, recipe.event), ~outcome_column.missing
    columns = {name: recoded(table[name], recipe.recode.get(name)) for name in _candidates(table, recipe)}
    _check_patient_ids(table, recipe)
    categorical, excluded = {*recipe.categorical, *recipe.reference}, dict[str, Reason]()
    named = {*(recipe.predictors or ()), *_shaped(recipe), *recipe.recode}
    faults = {
        name: reason
        for name, column in columns.items()
        if (reason := unfit(column, name in categorical, name in named))
    }
    _exclude(faults, columns, excluded, recipe)
    for name, column in columns.items():
        if name in categorical:
            columns[name] = column.as_labels()
        elif isinstance(column, Numbers) or column.type == "mixed":
            check_numbers(column)
        _check_gaps(column, known, recipe)

    # Excluding a column brings back the rows that its gaps had dropped, so the design is learned again.
    while True:
        rows = _usable_rows(columns, outcome_column, outcome, recipe)
        learned = {name: learn_predictor(column, rows, recipe) for name, column in columns.items()}
        faults = {name: "constant" for name, predictor in learned.items() if predictor is None}
        if not faults:
            design = Design(predictors=list(filter(None, learned.values())), interactions=recipe.interactions)
            design.check(limits, int(rows.sum()))
            cohort = gather(table, _with_imputer(design, table, rows, recipe), outcome, recipe)
            faults = _aliased(cohort, recipe)
        if not faults:
            break
        _exclude(faults, columns, excluded, recipe)

    _check_leaks(cohort, recipe)
    gaps = {column.name: int(column.missing.sum()) for column in (outcome_column, *columns.values())}
    in_order = {name: excluded[name] for name in table.names if name in excluded}
    return Prepared(cohort, outcome, in_order, {name: count for name, count in gaps.items() if count})


def _candidates(table: Table, recipe: Recipe) -> list[str]:
    shaped = _shaped(recipe)
    options = (recipe.categorical, recipe.reference, recipe.recode, recipe.units, recipe.ranges, shaped)
    for name in (name for option in options for name in option):
        table[name]
    roles = {recipe.patient_id: "the patient id", recipe.outcome: "the outcome"}
    names = [name for name in table.names if name not in roles] if recipe.predictors is None else recipe.predictors
    for name, count in Counter(names).items():
        if name in roles or count > 1:
            raise Unusable("bad_predictors", f"{shown(name)} is in `predictors` and is {roles.get(name, 'repeated')}.")
    if strays := sorted(shaped - set(names)):
        raise Unusable("bad_predictors", f"{listed(strays)} must be a predictor to have a spline or an interaction.")
    for pair, count in Counter(map(frozenset, recipe.interactions)).items():
        if len(pair) == 1 or count > 1:
            detail = f"The interaction of {listed(sorted(pair))} must be of two different predictors, and given once."
            raise Unusable("bad_interaction", detail)
    return names


def _shaped(recipe: Recipe) -> set[str]:
    return {*recipe.splines, *(name for pair in recipe.interactions for name in pair)}


def _check_patient_ids(table: Table, recipe: Recipe) -> None:
    if recipe.patient_id is not None or recipe.independent_rows:
        return
    for name in table.names:
        if is_repeated_patient_id(table, name):
            detail = (
                f"{shown(name)} looks like a patient id, and repeats. Rows of one patient would vouch for each other: "
                "name it as `patient_id`, or set `independent_rows` if each row is another patient."
            )
            raise Unusable("repeated_patients", detail)


def _exclude(
    faults: dict[str, Reason], columns: dict[str, Column], excluded: dict[str, Reason], recipe: Recipe
) -> None:
    """Move the faulty columns to `excluded`, unless the user asked for them."""
    for name, reason in faults.items():
        if recipe.predictors is not None or name in _shaped(recipe):
            raise Unusable("unusable_predictor", f"{shown(name)} cannot be a predictor ({reason}). Leave it out.")
        excluded[name] = reason
        del columns[name]
    if not columns and recipe.predictors is None:
        reasons = "".join(f" {shown(name)}: {reason}." for name, reason in list(excluded.items())[:10])
        raise Unusable("no_predictors", f"The dataset has no column that can be a predictor.{reasons}")


def _check_gaps(column: Column, known: Bools, recipe: Recipe) -> None:
    n_gaps, n_rows = int((column.missing & known).sum()), int(known.sum())
    if recipe.predictors is None and recipe.missing == "drop" and n_gaps > n_rows / 2:
        detail = (
            f"{shown(column.name)} is missing in {n_gaps} of {n_rows} rows, which would all be dropped. "
            'Name the `predictors`, with or without it, or set `missing: "impute"`.'
        )
        raise Unusable("mostly_missing", detail)


def _usable_rows(columns: dict[str, Column], outcome_column: Column, outcome: Outcome, recipe: Recipe) -> Bools:
    rows = ~outcome_column.missing
    for column in columns.values() if recipe.missing == "drop" else ():
        rows &= ~column.missing
    if not rows.all() and not 0 < outcome.code_column(outcome_column)[rows].sum() < rows.sum():
        worst = max(columns.values(), key=lambda column: int(column.missing.sum()))
        detail = (
            f"The {rows.sum()} rows without missing values do not hold both values of the outcome. "
            f'{shown(worst.name)} has the most gaps: leave it out of `predictors`, or set `missing: "impute"`.'
        )
        raise Unusable("too_few_rows", detail)
    return rows


def _with_imputer(design: Design, table: Table, rows: Bools, recipe: Recipe) -> Design:
    if recipe.missing == "drop" or not design.predictors:
        return design
    imputer = Imputer.learn(design.predictors, from_table(design, table).values[:, rows])
    return Design(predictors=design.predictors, interactions=design.interactions, imputer=imputer)


def _aliased(cohort: Cohort, recipe: Recipe) -> dict[str, Reason]:
    n_rows, width = cohort.sample.x.shape
    if width > n_rows:
        if recipe.estimator == "ridge" and not recipe.select:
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


def _check_leaks(cohort: Cohort, recipe: Recipe) -> None:
    if cohort.patients is not None and cohort.patients.max() < 1:
        raise Unusable("too_few_patients", f"{shown(recipe.patient_id)} holds one patient only.")
    for predictor, values in zip(cohort.design.predictors, cohort.values, strict=True):
        if recipe.predictors is None and separates_alone(values, cohort.y, predictor.type == "category"):
            detail = (
                f"{shown(predictor.name)} alone separates the outcome completely, so it may be a copy or a result "
                "of it. Name the `predictors`, with or without it."
            )
            raise Unusable("possible_leak", detail)
