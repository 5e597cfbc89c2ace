"""A whole model as one formula: cells → inputs → derived columns → terms → log-odds."""

import numpy as np

from service.modeling.design.design import Design
from service.modeling.design.expression import Constant, Expression, Name, uses
from service.modeling.design.inputs import Categorical, Variable
from service.modeling.export.cells import cell_type, numerals, read_input, within_fences
from service.modeling.export.derived import Calculated, DerivedSteps, sample_of
from service.modeling.export.steps import Formula, StepList, apply
from service.modeling.spec.model import Model

RESULT = "probability"


def formula_of(model: Model) -> Formula:
    """Its log-odds are missing for a patient whom the service would refuse, or would impute for."""
    design, steps = model.design, StepList(model.design.input_names)
    coded, checks = _columns(design, steps)
    bases = {own.name: _basis(own, coded[own.name], steps) for own in design.predictors}
    values = [term for basis in bases.values() for term in basis]
    values += (apply("*", a, b) for first, second in design.interactions for b in bases[second] for a in bases[first])
    intercept, *slopes = model.estimates
    centres = model.centre[1:] if model.centre else [0.0] * len(slopes)
    terms = [
        (slope, steps.add(apply("-", value, centre) if centre else value, f"term {name}"))
        for name, slope, value, centre in zip(design.terms[1:], slopes, values, centres, strict=True)
    ]
    if design.offset is not None:
        terms.append((1.0, steps.add(coded[design.offset], "offset")))
    terms += ((1.0, check) for check in checks)
    cell_types = {variable.name: cell_type(variable) for variable in design.inputs}
    return Formula(cell_types, steps.needed_for(value for _, value in terms), intercept, terms)


def _columns(design: Design, steps: StepList) -> tuple[dict[str, Name], list[Name]]:
    """The coded value of each variable, and checks that are 0, or missing where an input is at fault.

    A fault counts even in a branch that an expression does not take, so the checks join the sum of the terms.
    """
    coded, columns, checks = dict[str, Name](), dict[str, Calculated](), list[Name]()
    allows_gaps = not design.imputer and any(
        uses(tree, "missing") or uses(tree, "if") for tree in design.trees.values()
    )
    for variable in design.inputs:
        name = variable.name
        is_used_as_is = name in design.used and name not in design.trees
        value, is_gap = read_input(variable, allows_gaps and not is_used_as_is, steps)
        coded[name], columns[name] = value, Calculated(value, is_gap, sample_of(variable.operand(np.zeros(1))))
        if not is_used_as_is:
            check = apply("*", value, 0)
            check = apply("if", apply("==", is_gap, 1), 0, check) if allows_gaps else check
            checks.append(steps.add(check, f"check {name}"))
    for column in design.derived:
        derived_steps = DerivedSteps(steps, columns, column.name)
        result = derived_steps.calculate(column.tree)
        result = Calculated(steps.simple(result.value, column.name), result.is_gap, result.sample)
        if column.variable:
            own = steps.simple(_code(column.variable, result, derived_steps), column.name)
            coded[column.name] = steps.add(within_fences(column.variable, own), column.name)
        columns[column.name] = result
    return coded, checks


def _code(variable: Variable, result: Calculated, derived_steps: DerivedSteps) -> Expression:
    """A derived column's result as its variable's coded value."""
    if isinstance(variable, Categorical) and result.sample.kind != "text":
        return derived_steps.steps.look_up(result.value, numerals(variable).items(), variable.name)
    return derived_steps.converted(result, variable.code_operand(result.sample))


def _basis(variable: Variable, coded: Name, steps: StepList) -> list[Expression]:
    """A predictor's own terms."""
    if isinstance(variable, Categorical):
        return [apply("if", apply("==", coded, index), 1, 0) for index in range(1, len(variable.levels))]
    return [coded, *_spline_terms(coded, variable.knots, steps, variable.name)] if variable.knots else [coded]


def _spline_terms(x: Name, knots: list[float], steps: StepList, hint: str) -> list[Name]:
    """The cubic terms of `stats.splines.spline_basis`."""
    *inner, penultimate, last = knots
    within = steps.add(apply("if", apply("<", x, last), x, Constant(last)), f"{hint} capped")

    def cube_past(knot: float) -> Name:
        cube = apply("**", apply("-", within, knot), 3)
        return steps.add(apply("if", apply(">", within, knot), cube, 0), f"{hint} cube")

    terms = []
    for knot in inner:
        cubic = apply("-", cube_past(knot), apply("*", cube_past(penultimate), (last - knot) / (last - penultimate)))
        tail = apply("*", 3 * (last - knot) * (penultimate - knot), apply("-", x, within))
        terms.append(steps.add(apply("/", apply("+", cubic, tail), (last - knots[0]) ** 2), f"{hint} spline"))
    return terms
