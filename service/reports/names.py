"""A model's outcome, columns, values and terms in a reader's words: by their labels, and never cut short."""

from service.modeling.design.design import INTERCEPT
from service.modeling.design.inputs import Categorical, Numeric, Variable
from service.modeling.spec.model import Model
from service.modeling.spec.outcome import TIME_UNITS, is_same
from service.reports.text import figure, isolated

RARE_LEVEL = "a rare level"


def label_of(model: Model, column: str) -> str:
    return isolated(model.label(column))


def event_of(model: Model) -> str:
    """Such as "Recurrence within 5 years", or "day30 = 1" for an outcome without a label."""
    outcome, name = model.outcome, label_of(model, model.outcome.column)
    says_it_all = outcome.column in model.summary.labels and is_same(outcome.event, 1)
    event = name if says_it_all else f"{name} = {isolated(outcome.event)}"
    return event if outcome.horizon is None else f"{event} {horizon_of(model, outcome.horizon)}"


def horizon_of(model: Model, horizon: float) -> str:
    """Such as "within 5 years". Where the unit is not known, the time's column stands in for it."""
    outcome, amount = model.outcome, figure(horizon, 12)
    if unit := outcome.time_unit:
        return f"within {amount} {TIME_UNITS[unit] if horizon == 1 and unit in TIME_UNITS else _unit_words(unit)}"
    return f"by {label_of(model, outcome.follow_up.time)} = {amount}" if outcome.follow_up else f"by the time {amount}"


def unit_of(variable: Variable) -> str:
    return _unit_words(variable.unit) if isinstance(variable, Numeric) and variable.unit else ""


def name_of(model: Model, variable: Variable) -> str:
    """The label with the unit, unless the label ends in brackets of its own."""
    label, unit = label_of(model, variable.name), unit_of(variable)
    return f"{label} ({unit})" if unit and not label.endswith((")", "]")) else label


def value_of(variable: Variable, coded: float, digits: int = 12) -> str:
    """A level that fewer than ten patients hold is not named."""
    value = variable.decode(coded)
    if isinstance(variable, Categorical) and value in variable.rare:
        return RARE_LEVEL
    return isolated(value) if isinstance(value, str) else figure(value, digits)


def term_names(model: Model) -> dict[str, str]:
    """For each term, such as "Ward: south" for `ward[south]`, or "Age, spline term 2" for `age'`."""
    design = model.design
    own = {predictor.name: _own_term_names(model, predictor) for predictor in design.predictors}
    products = [f"{a} × {b}" for first, second in design.interactions for b in own[second] for a in own[first]]
    singles = [name for names in own.values() for name in names]
    return {INTERCEPT: "Intercept", **dict(zip(design.terms[1:], [*singles, *products], strict=True))}


def _own_term_names(model: Model, predictor: Variable) -> list[str]:
    label, numbers = label_of(model, predictor.name), range(1, len(predictor.terms) + 1)
    if isinstance(predictor, Categorical):
        return [f"{label}: {value_of(predictor, number)}" for number in numbers]
    return [f"{label}, spline term {number}" for number in numbers] if predictor.knots else [label]


def _unit_words(unit: str) -> str:
    """UCUM's `a` is years, and its `mm[Hg]` is written mmHg."""
    return f"{TIME_UNITS[unit]}s" if unit in TIME_UNITS else isolated(unit.replace("[", "").replace("]", ""))
