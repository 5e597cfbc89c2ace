"""The warnings that training gives about a recipe's columns."""

from collections.abc import Iterator

from service.errors import shown
from service.modeling.data.preparation import Preparation
from service.modeling.data.unmatched import unmatched_notices
from service.modeling.design.inputs import Numeric
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import Recipe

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
    yield from unmatched_notices(cohort.table, recipe)
