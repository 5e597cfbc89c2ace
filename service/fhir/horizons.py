"""The time by which a model predicts its event, in days and in words."""

from math import ceil

from service.errors import Unusable
from service.modeling.design.units import convert
from service.modeling.spec.outcome import TIME_UNITS, Outcome

CALENDAR_SLACK = 0.02
"""Days may differ from months or years by one, or by this share: six months are 180 days to some, and 183 to others."""


def horizon_in_days(outcome: Outcome, bound_days: int | None) -> int | None:
    """What a binding says, or else what the model does."""
    if bound_days is not None or outcome.horizon is None or outcome.time_unit is None:
        return bound_days
    days = convert(outcome.horizon, outcome.time_unit, "d")
    return round(days) or ceil(days)


def horizon_words(outcome: Outcome, bound_days: int | None = None) -> str:
    """Such as "within 5 years". Empty for a model without a horizon."""
    if outcome.horizon is None or (unit := _unit(outcome, bound_days)) is None:
        return "" if outcome.horizon is None else f"by the time {outcome.horizon:g}"
    plural = "s" * (unit in TIME_UNITS and outcome.horizon != 1)
    return f"within {outcome.horizon:g} {TIME_UNITS.get(unit, unit)}{plural}"


def check_horizon(outcome: Outcome, bound_days: int | None) -> None:
    """Where the model does not know the unit of its time, the days must fit its horizon in some usual unit."""
    if outcome.horizon is None:
        return
    unit = _unit(outcome, bound_days)
    if unit is None and bound_days is None:
        detail = (
            f"The model predicts the event by the time {outcome.horizon:g}, in a unit that it does not know. "
            "Give that time as `horizon_days`, or the risk would be read as a lifetime's."
        )
        raise Unusable("bad_binding", detail)
    if unit is None or not _agree(outcome.horizon, unit, horizon_in_days(outcome, bound_days) or 0):
        known = horizon_words(outcome) + ("" if unit else ", which is not that in any usual unit")
        raise Unusable("bad_binding", f"`horizon_days` is {bound_days}, but the model predicts the event {known}.")


def _unit(outcome: Outcome, bound_days: int | None) -> str | None:
    if outcome.time_unit or outcome.horizon is None or bound_days is None:
        return outcome.time_unit
    return next((unit for unit in TIME_UNITS if _agree(outcome.horizon, unit, bound_days)), None)


def _agree(horizon: float, unit: str, days: int) -> bool:
    exact = convert(horizon, unit, "d")
    if unit in ("d", "wk", "h", "min"):
        return abs(days - exact) < 1
    return abs(days - exact) <= max(1, CALENDAR_SLACK * exact)
