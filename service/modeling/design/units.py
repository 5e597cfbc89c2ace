"""Convert between units written in UCUM."""

import re
from functools import cache, lru_cache
from typing import Any

from service.errors import Unusable, shown

# Short, and with small exponents: `10*999999999` would be worked out digit by digit.
PLAUSIBLE = re.compile(r"(?!.*[a-zA-Z\]*^][+-]?[0-9]{3})[!-~]{1,64}")
LEADING_ANNOTATION = re.compile(r"^\{[^{}]*\}")
# UCUM's arithmetic misleads where only one side has these: an equivalent is a mole only for a singly charged ion,
# an arbitrary unit is its assay's own, and HbA1c in mmol/mol is not ten times HbA1c in %.
OWN_SCALE = re.compile(r"eq|\[iu\]|\[\w+'u\]|mmol/mol")


def check_unit(unit: str) -> None:
    _parsed(unit)


def convert(value: float, unit: str, target: str, molar_mass: float | None = None) -> float:
    """`molar_mass`, in g/mol, bridges mass and amount of substance."""
    if unit == target:
        return value
    factor, offset = _conversion(unit, target, molar_mass)
    # Twelve digits, so that 720 months are 60 years and not a hair past a range's end.
    return float(f"{value * factor + offset:.12g}")


@lru_cache(maxsize=1024)
def _conversion(unit: str, target: str, molar_mass: float | None) -> tuple[float, float]:
    inconvertible = Unusable("inconvertible_unit", f"The unit {shown(unit)} cannot be converted to {shown(target)}.")
    trees, (_, transformer) = (_parsed(unit), _parsed(target)), _ucum()
    if OWN_SCALE.findall(unit.lower()) != OWN_SCALE.findall(target.lower()):
        raise inconvertible
    quantity = transformer.ureg.Quantity
    bridges = [] if molar_mass is None else [quantity(molar_mass, "g/mol"), quantity(1 / molar_mass, "mol/g")]
    try:
        source, goal = (quantity(transformer.transform(tree)) for tree in trees)
        if source.dimensionality != goal.dimensionality:
            source = next(source * b for b in bridges if (source * b).dimensionality == goal.dimensionality)
        zero, one, two = (
            float(quantity(size * source.magnitude, source.units).m_as(goal.units) / goal.magnitude)
            for size in (0.0, 1.0, 2.0)
        )
    except Exception as error:  # Lark and Pint have no common error.
        raise inconvertible from error
    if not abs(two - 2 * one + zero) < 1e-9 * abs(one - zero):  # A logarithmic unit.
        raise inconvertible
    return one - zero, zero


@lru_cache(maxsize=1024)
def _parsed(unit: str) -> Any:
    from ucumvert import InvalidUcumError, parse_ucum

    unknown = Unusable("unknown_unit", f"{shown(unit)} is not a UCUM unit, such as 'mmol/L', 'mm[Hg]' or 'a'.")
    if not PLAUSIBLE.fullmatch(unit):
        raise unknown
    try:
        return parse_ucum(LEADING_ANNOTATION.sub("1", unit), _ucum()[0])
    except InvalidUcumError as error:
        raise unknown from error


@cache
def _ucum() -> tuple[Any, Any]:
    from ucumvert import UcumToPintTransformer, get_ucum_parser

    return get_ucum_parser(), UcumToPintTransformer()
