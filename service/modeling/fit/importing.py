"""A published equation, as a model like any other."""

import re
from math import inf

import numpy as np
from pydantic import Field

from service.errors import Unusable, listed, shown, suggestion
from service.modeling.design.dates import day_number
from service.modeling.design.derivation import ancestry, blaming, parsed
from service.modeling.design.design import INTERCEPT, Derived, Design
from service.modeling.design.expression import Constant, Expression, Name, Operation, walk
from service.modeling.design.inputs import Categorical, Numeric, Variable
from service.modeling.design.units import check_unit
from service.modeling.fit.inference import equation_table
from service.modeling.spec.model import Model, Summary
from service.modeling.spec.outcome import Outcome, opposite
from service.modeling.spec.recipe import Derive, FollowUp, Knots, Label, Number, Usage
from service.settings import Limits
from service.tables.cells import level_key, to_number

FACTORS = re.compile(r"(?:[^:\[]|\[[^\]]*\]?)+")
LEVEL = re.compile(r"(.*?\S)\[(.*)\]", re.DOTALL)


class Equation(Usage):
    outcome: str
    coefficients: dict[str, Number] = Field(max_length=10_000)
    """By term: `(Intercept)`, `age`, `famhist[Present]`, `age:famhist[Present]`, and `age'` for a spline."""
    derive: Derive = Field(default_factory=dict)
    """Columns that the equation calculates from those that a caller sends, such as `log(score + 1)`."""
    offset: str | None = None
    """A column that is added to the log-odds as it is."""
    follow_up: FollowUp | None = None
    """For an equation that gives the risk by a horizon: how a dataset that tests it records time."""
    levels: dict[str, list[Label]] = Field(default_factory=dict)
    """Every level of each categorical column. The one without a coefficient is the reference."""
    splines: dict[str, Knots] = Field(default_factory=dict)
    """The knots of each restricted cubic spline, on the scale of rms."""
    event: Label = 1
    non_event: Label | None = None
    """The outcome's other value. By default the event's plain opposite, such as 0."""


def import_equation(equation: Equation, limits: Limits) -> Model:
    if INTERCEPT not in equation.coefficients:
        raise Unusable("no_intercept", f"`coefficients` needs {shown(INTERCEPT)}, even if that is 0.")
    terms = {term: _factors(term, equation) for term in equation.coefficients if term != INTERCEPT}
    pairs = {frozenset(factors): tuple(factors) for factors in terms.values() if len(factors) == 2}
    design = _design(equation, list(terms.values()), list(pairs.values()))
    design.check(limits)

    estimates, seen = dict.fromkeys(design.terms, 0.0) | {INTERCEPT: equation.coefficients[INTERCEPT]}, set()
    for term, factors in terms.items():
        own = ":".join(factors[name] for name in pairs.get(frozenset(factors), factors))
        if own not in estimates or own in seen:
            detail = f"{shown(term)} is repeated, or is not one of this equation's terms: {listed(design.terms)}."
            raise Unusable("unknown_term", detail)
        estimates[own] = equation.coefficients[term]
        seen.add(own)

    other = opposite(equation.event) if equation.non_event is None else equation.non_event
    if equation.follow_up and equation.follow_up.censored != 0:
        other = equation.follow_up.censored
    if other is not None and level_key(other) == level_key(equation.event):
        raise Unusable("outcome_not_binary", "`event` and `non_event` must differ.")
    summary = Summary(
        origin="imported",
        outcome=equation.outcome,
        event=equation.event,
        threshold=equation.threshold,
        labels=equation.labels,
        predictors=design.names,
        coefficients=equation_table(design.terms, list(estimates.values())),
    )
    time_unit = equation.units.get(equation.follow_up.time) if equation.follow_up else None
    outcome = Outcome(
        column=equation.outcome, event=equation.event, other=other, follow_up=equation.follow_up, time_unit=time_unit
    )
    return Model(summary=summary, outcome=outcome, design=design, estimates=list(estimates.values()))


def _design(equation: Equation, terms: list[dict[str, str]], interactions: list[tuple[str, ...]]) -> Design:
    names = list(dict.fromkeys(name for factors in terms for name in factors))
    used, trees = names if equation.offset is None else [*names, equation.offset], parsed(equation.derive)
    inputs = list(dict.fromkeys(source for name in used for source in ancestry(trees, [name])[0]))
    derived = ancestry(trees, used)[1]
    _check_names(equation, names, inputs, derived)
    _check_levels_given(equation, trees, inputs)
    given, dates = {factor for factors in terms for factor in factors.values()}, _dates(list(trees.values()))
    variables = {name: _predictor(name, given, equation) for name in names}
    variables |= {name: _other(name, name in dates, equation) for name in (*inputs, *used) if name not in variables}
    design = Design(
        inputs=[variables[name] for name in inputs],
        derived=[
            Derived(name=name, expression=equation.derive[name], variable=variables.get(name)) for name in derived
        ],
        names=names,
        interactions=interactions,
        offset=equation.offset,
    )
    with blaming("derive"):  # One imagined patient shows whether text and numbers are each used as such.
        design.columns(np.zeros((len(inputs), 2)))
    return design


def _check_names(equation: Equation, names: list[str], inputs: list[str], derived: list[str]) -> None:
    for name in equation.derive:
        if name in inputs or name not in derived or not inputs:
            fault = "uses itself or a later column" if name in inputs else "needs a term that holds it, and an input"
            raise Unusable("bad_expression", f"`derive`, {shown(name)}: it {fault}.")
    if equation.offset in (*names, *equation.levels):
        raise Unusable("bad_offset", f"The `offset` {shown(equation.offset)} can have no coefficient and no `levels`.")
    time = [equation.follow_up.time] if equation.follow_up else []
    allowed = {
        "levels": [*inputs, *names],
        "splines": names,
        "units": [*inputs, *time],
        "ranges": inputs,
        "labels": [*inputs, *derived, *time, equation.outcome],
    }
    for option, known in allowed.items():
        for name in getattr(equation, option).keys() - set(known):
            fault = "is no input, as `derive` makes it" if name in derived else "no term holds"
            raise Unusable("unknown_column", f"`{option}` names {shown(name)}, which {fault}.{suggestion(name, known)}")


def _check_levels_given(equation: Equation, trees: dict[str, Expression], inputs: list[str]) -> None:
    """Without its levels, a misspelt value would silently fail the test."""
    for node in (node for tree in trees.values() for node in walk(tree)):
        match node:
            case Operation("==" | "!=" | "in", (Name(name), Constant(str(text)), *_)) if name in inputs:
                if name not in equation.levels and to_number(text) is None and day_number(text) == inf:
                    detail = f"`derive` compares {shown(name)} with text, so `levels` must list all its values."
                    raise Unusable("bad_expression", detail)


def _dates(trees: list[Expression]) -> set[str]:
    """The columns that days() takes."""
    calls = (node for tree in trees for node in walk(tree) if isinstance(node, Operation) and node.operator == "days")
    return {operand.column for call in calls for operand in call.operands if isinstance(operand, Name)}


def _other(name: str, is_date: bool, equation: Equation) -> Variable:
    """A column with no terms of its own: the offset, or an input of `derive`."""
    if name in equation.levels:
        return Categorical(name=name, levels=_levels(name, equation))
    return _numeric(name, equation).changed(date=is_date)


def _factors(term: str, equation: Equation) -> dict[str, str]:
    """The term's one or two columns, each with its factor in the design's spelling."""
    parts = FACTORS.findall(term) if len(term) <= 1000 else []
    factors = dict(_factor(part, equation) for part in parts)
    if not 1 <= len(factors) == len(parts) <= 2:
        raise Unusable("unknown_term", f"{shown(term)} must be one column's term, or a product of two columns' terms.")
    return factors


def _factor(text: str, equation: Equation) -> tuple[str, str]:
    if match := LEVEL.fullmatch(text):
        name, key = match[1], level_key(match[2])
        for level in equation.levels.get(name, ()):
            if level_key(level) == key:
                return name, f"{name}[{level}]"
        raise Unusable("unknown_level", f"For {shown(text)}, `levels` must list {shown(match[2])} under {shown(name)}.")
    name = text.rstrip("'")
    if name != text and name not in equation.splines:
        raise Unusable("unknown_term", f"{shown(text)} is a spline's term, so `splines` must give its knots.")
    return name, text


def _predictor(name: str, given: set[str], equation: Equation) -> Variable:
    if name not in equation.levels:
        numeric = _numeric(name, equation)
        if lacking := [term for term in numeric.terms if term not in given]:
            raise Unusable("missing_term", f"The spline of {shown(name)} needs coefficients for {listed(lacking)}.")
        return numeric
    levels = _levels(name, equation)
    lacking = [level for level in levels if f"{name}[{level}]" not in given]
    if len(lacking) != 1:
        detail = f"{shown(name)} needs a coefficient for all but one of its `levels`, the reference."
        raise Unusable("missing_term", detail + (f" These have none: {listed(lacking)}." if lacking else ""))
    return Categorical(name=name, levels=lacking + [level for level in levels if level not in lacking])


def _numeric(name: str, equation: Equation) -> Numeric:
    if name in equation.units:
        check_unit(equation.units[name])
    return Numeric(
        name=name, unit=equation.units.get(name), knots=equation.splines.get(name), fences=equation.ranges.get(name)
    )


def _levels(name: str, equation: Equation) -> list[str]:
    if name in equation.units.keys() | equation.ranges.keys() | equation.splines.keys():
        raise Unusable("not_numeric", f"{shown(name)} has `levels`, so it cannot have a unit, a range or a spline.")
    levels = [str(level) for level in equation.levels[name]]
    if not 1 < len(levels) == len(set(map(level_key, levels))):
        raise Unusable("missing_term", f"{shown(name)} needs two or more distinct `levels`.")
    return levels
