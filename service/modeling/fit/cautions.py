"""The warnings that training gives about a recipe's columns."""

from collections.abc import Iterator

from service.errors import shown
from service.modeling.data.preparation import Preparation
from service.modeling.data.prepared import PreparedTable
from service.modeling.design.expression import Constant, Expression, Name, Operation, parse, walk
from service.modeling.design.inputs import BLANK, Numeric
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import Recipe
from service.tables.cells import level_key

MANY_IMPUTED = 0.1


def column_notices(preparation: Preparation, recipe: Recipe) -> Iterator[Notice]:
    cohort = preparation.cohort
    for name, variable in cohort.design.variables.items():
        if recipe.missing == "impute" and (n_gaps := preparation.gaps.get(name, 0)) > MANY_IMPUTED * len(cohort.y):
            detail = (
                f"{n_gaps} values of {shown(name)} were imputed once each, so its interval is too narrow. "
                '`missing: "multiple"` allows for that.'
            )
            yield Notice(code="many_imputed", column=name, detail=detail)
        if isinstance(variable, Numeric):
            if isinstance(wanted := recipe.splines.get(name), int) and len(variable.terms) + 1 < wanted:
                detail = f"{shown(name)} has so many ties that its {wanted} knots fall on {variable.knots}."
                yield Notice(code="fewer_knots", column=name, detail=detail)
            if variable.range and variable.range != variable.limits[1:3]:
                detail = f"Some training values of {shown(name)} lie outside its `ranges`. They were used as they are."
                yield Notice(code="outside_ranges", column=name, detail=detail)
    yield from _unused_recodes(cohort.table, recipe)
    for tree in (*cohort.table.trees.values(), *([] if recipe.where is None else [parse(recipe.where)])):
        yield from _unused_levels(cohort.table, tree)


def _unused_recodes(table: PreparedTable, recipe: Recipe) -> Iterator[Notice]:
    for name in (name for name in recipe.recode if name not in table.trees):
        present = {BLANK, *map(level_key, table.source[name].as_labels().levels)}
        for old in (old for old in recipe.recode[name] if level_key(old) not in present):
            detail = f"`recode` replaces {shown(old)}, which {shown(name)} never holds in this dataset."
            yield Notice(code="unused_recode", column=name, detail=detail)


def _unused_levels(table: PreparedTable, tree: Expression) -> Iterator[Notice]:
    for node in walk(tree):
        match node:
            case Operation("==" | "!=" | "in", (Name(name), *others)) if table[name].type == "text":
                present = set(map(level_key, table.labels(name).levels))
                for text in (other.value for other in others if isinstance(other, Constant)):
                    if level_key(text) not in present:
                        detail = f"An expression looks for {shown(text)}, which {shown(name)} never holds."
                        yield Notice(code="unused_level", column=name, detail=detail)
