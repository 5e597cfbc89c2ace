"""Convert between units written in UCUM."""

import re
from functools import cache, lru_cache
from typing import Any

from service.errors import Unusable, shown

# Short, and with small exponents: `10*999999999` would be worked out digit by digit.
PLAUSIBLE = re.compile(r"(?!.*(?:[a-zA-Z\]*^][+-]?[0-9]{3}))[!-~]{1,64}")
ANNOTATION = re.compile(r"\{[^{}]*\}")


def check_unit(unit: str) -> None:
    _quantity(unit)


def convert(value: float, unit: str, target: str, molar_mass: float | None = None) -> float:
    """`molar_mass`, in g/mol, bridges mass and amount of substance."""
    if unit == target:
        return value
    factor, offset = _conversion(unit, target, molar_mass)
    # Twelve digits, so that 720 months are 60 years and not a hair past a range's end.
    return float(f"{value * factor + offset:.12g}")


@lru_cache(maxsize=1024)
def _conversion(unit: str, target: str, molar_mass: float | None) -> tuple[float, float]:
    source, goal = _quantity(unit), _quantity(target)
    bridges = [] if molar_mass is None else [_quantity("g/mol") * molar_mass, _quantity("mol/g") / molar_mass]
    try:
        if source.dimensionality != goal.dimensionality:
            source = next(source * b for b in bridges if (source * b).dimensionality == goal.dimensionality)
        zero, one, two = (
            _registry().Quantity(size * source.magnitude, source.units).m_as(goal.units) / goal.magnitude
            for size in (0.0, 1.0, 2.0)
        )
    except (StopIteration, TypeError, ValueError, ArithmeticError) as error:
        raise _inconvertible(unit, target) from error
    if not abs(two - 2 * one + zero) < 1e-9 * abs(one - zero):  # A logarithmic unit.
        raise _inconvertible(unit, target)
    return float(one - zero), float(zero)


def _inconvertible(unit: str, target: str) -> Unusable:
    return Unusable("inconvertible_unit", f"The unit {shown(unit)} cannot be converted to {shown(target)}.")


@lru_cache(maxsize=1024)
def _quantity(unit: str) -> Any:
    unknown = Unusable("unknown_unit", f"{shown(unit)} is not a UCUM unit, such as 'mmol/L', 'mm[Hg]' or 'a'.")
    if not PLAUSIBLE.fullmatch(unit):
        raise unknown
    try:
        return _registry().Quantity(_registry().from_ucum("1" if ANNOTATION.fullmatch(unit) else unit))
    except Exception as error:  # The parser and Pint have no common error.
        raise unknown from error


@cache
def _registry() -> Any:
    from ucumvert import PintUcumRegistry

    return PintUcumRegistry()
