"""A published equation, as a model like any other."""

import re

from pydantic import Field

from service.errors import Unusable, listed, shown, suggestion
from service.modeling.design.design import INTERCEPT, Design
from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.design.units import check_unit
from service.modeling.fit.inference import equation_table
from service.modeling.spec.model import Model, Summary
from service.modeling.spec.outcome import Outcome, opposite
from service.modeling.spec.recipe import Knots, Label, Number, Usage
from service.settings import Limits
from service.tables.cells import level_key

FACTORS = re.compile(r"(?:[^:\[]|\[[^\]]*\]?)+")
LEVEL = re.compile(r"(.*?\S)\[(.*)\]", re.DOTALL)


class Equation(Usage):
    outcome: str
    coefficients: dict[str, Number] = Field(max_length=10_000)
    """By term: `(Intercept)`, `age`, `famhist[Present]`, `age:famhist[Present]`, and `age'` for a spline."""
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
    parsed = {term: _factors(term, equation) for term in equation.coefficients if term != INTERCEPT}
    names = list(dict.fromkeys(name for factors in parsed.values() for name in factors))
    for option in ("levels", "splines", "units", "ranges"):
        for name in getattr(equation, option).keys() - set(names):
            detail = f"`{option}` names {shown(name)}, which no term holds.{suggestion(name, names)}"
            raise Unusable("unknown_column", detail)
    given = {factor for factors in parsed.values() for factor in factors.values()}
    pairs = {frozenset(factors): tuple(factors) for factors in parsed.values() if len(factors) == 2}
    design = Design(predictors=[_predictor(name, given, equation) for name in names], interactions=list(pairs.values()))
    design.check(limits)

    weights, seen = dict.fromkeys(design.terms, 0.0) | {INTERCEPT: equation.coefficients[INTERCEPT]}, set()
    for term, factors in parsed.items():
        own = ":".join(factors[name] for name in pairs.get(frozenset(factors), factors))
        if own not in weights or own in seen:
            detail = f"{shown(term)} is repeated, or is not one of this equation's terms: {listed(design.terms)}."
            raise Unusable("unknown_term", detail)
        weights[own] = equation.coefficients[term]
        seen.add(own)

    other = opposite(equation.event) if equation.non_event is None else equation.non_event
    if other is not None and level_key(other) == level_key(equation.event):
        raise Unusable("outcome_not_binary", "`event` and `non_event` must differ.")
    summary = Summary(
        origin="imported",
        outcome=equation.outcome,
        event=equation.event,
        threshold=equation.threshold,
        predictors=names,
        coefficients=equation_table(design.terms, list(weights.values())),
    )
    outcome = Outcome(column=equation.outcome, event=equation.event, other=other)
    return Model(summary=summary, outcome=outcome, design=design, weights=list(weights.values()))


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


def _predictor(name: str, given: set[str], equation: Equation) -> Input:
    if name not in equation.levels:
        if name in equation.units:
            check_unit(equation.units[name])
        unit, knots, fences = equation.units.get(name), equation.splines.get(name), equation.ranges.get(name)
        numeric = Numeric(name=name, unit=unit, knots=knots, fences=fences)
        if lacking := [term for term in numeric.terms if term not in given]:
            raise Unusable("missing_term", f"The spline of {shown(name)} needs coefficients for {listed(lacking)}.")
        return numeric
    if name in equation.units.keys() | equation.ranges.keys() | equation.splines.keys():
        raise Unusable("not_numeric", f"{shown(name)} has `levels`, so it cannot have a unit, a range or a spline.")
    levels = [str(level) for level in equation.levels[name]]
    lacking = [level for level in levels if f"{name}[{level}]" not in given]
    if len(lacking) != 1 or not 1 < len(levels) == len(set(map(level_key, levels))):
        detail = f"{shown(name)} needs distinct `levels`, and a coefficient for all but one of them, the reference."
        raise Unusable("missing_term", detail + (f" These have none: {listed(lacking)}." if lacking else ""))
    return Categorical(name=name, levels=lacking + [level for level in levels if level not in lacking])
