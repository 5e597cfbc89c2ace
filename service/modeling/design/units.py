"""Convert between units written in UCUM, where that is clinically sound."""

import re
import threading
from functools import cache, lru_cache
from typing import Any, NamedTuple

from service.errors import Unusable, shown

LONGEST_UNIT = 64
# With small exponents only: `10*999999999` would be worked out digit by digit.
PLAUSIBLE = re.compile(r"(?!.*[a-zA-Z\]*^][+-]?[0-9]{3})[!-z|~]+")
ANNOTATION = re.compile(r"\{([!-z|~]*)\}(?=[./)]|$)")
# A numerator that is only a number of things, such as `{beats}` or `10*3{cells}`. A logarithm is not one.
COUNTED = re.compile(r"(?:10[*^][0-9]+\.?|1)?\{(?![^}]*log)[a-z_#]+\}(?=/|$)", re.IGNORECASE)
# UCUM's arithmetic misleads where only one side has these: an equivalent is a mole only for a singly charged ion,
# an arbitrary unit is its assay's own (and a field its microscope's), and HbA1c in mmol/mol is not ten times HbA1c
# in %.
OWN_SCALE = re.compile(r"eq|mmol/mol|\[(?:[\w']+'u|[a-z]{0,2}u|[a-z]+id_50|[hl]pf|ir|lf)\]")
LINEARITY = 1e-9
"""A conversion is linear if its second difference is below this share of its first, which allows for rounding."""

_pint = threading.Lock()
"""Pint's registry changes itself as it is loaded and used, so one thread has it at a time."""


class _Linear(NamedTuple):
    factor: float
    offset: float


def check_unit(unit: str) -> None:
    """Refuse what is not a UCUM unit. The first call loads the table of units, which takes a second."""
    if _parse(_without_annotations(unit)) is None:
        raise Unusable("unknown_unit", f"{shown(unit)} is not a UCUM unit, such as 'mmol/L', 'mm[Hg]' or 'a'.")


def convert(value: float, unit: str, target: str, molar_mass: float | None = None) -> float:
    """`molar_mass`, in g/mol, bridges mass and amount of substance."""
    if unit == target:
        return value
    if len(unit) > LONGEST_UNIT or (conversion := _conversion(unit, target, molar_mass)) is None:
        check_unit(unit)
        check_unit(target)
        reason = "" if _measure_the_same(unit, target) else ", as their annotations differ"
        raise Unusable("inconvertible_unit", f"The unit {shown(unit)} cannot be converted to {shown(target)}{reason}.")
    # Twelve digits, so that 720 months are 60 years and not a hair past a range's end.
    return float(f"{value * conversion.factor + conversion.offset:.12g}")


@lru_cache(maxsize=1024)
def _conversion(unit: str, target: str, molar_mass: float | None) -> _Linear | None:
    """None where there is none. A cache keeps no exception, and a whole batch may have the same wrong unit."""
    if not _measure_the_same(unit, target):
        return None
    return _arithmetic(_without_annotations(unit), _without_annotations(target), molar_mass)


def _measure_the_same(unit: str, target: str) -> bool:
    """UCUM's arithmetic ignores annotations, yet `ng{DDU}/mL` is about half of `ng{FEU}/mL`.

    So they must agree, except that one side may leave out what is counted: `{beats}/min` is `/min`.
    """
    if bool(COUNTED.match(unit)) != bool(COUNTED.match(target)):
        unit, target = (own[found.end() :] if (found := COUNTED.match(own)) else own for own in (unit, target))
    return _annotations(unit) == _annotations(target)


def _annotations(unit: str) -> list[tuple[str, bool]]:
    """Each one without case and underscores, and whether it stands in the denominator."""
    return [(found[1].lower().replace("_", ""), "/" in unit[: found.start()]) for found in ANNOTATION.finditer(unit)]


def _without_annotations(unit: str) -> str:
    """One that stands alone is the number 1. Empty for a text that is too long to be a unit."""
    if len(unit) > LONGEST_UNIT:
        return ""
    return ANNOTATION.sub(lambda found: "1" if unit[: found.start()][-1:] in ("", ".", "/", "(") else "", unit)


@lru_cache(maxsize=1024)
def _arithmetic(unit: str, target: str, molar_mass: float | None) -> _Linear | None:
    trees = _parse(unit), _parse(target)
    if None in trees or OWN_SCALE.findall(unit.lower()) != OWN_SCALE.findall(target.lower()):
        return None
    with _pint:
        _, transformer = _ucum()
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
        except Exception:  # Lark and Pint have no common error.
            return None
    is_linear = abs(two - 2 * one + zero) < LINEARITY * abs(one - zero)
    return _Linear(one - zero, zero) if is_linear else None


@lru_cache(maxsize=1024)
def _parse(unit: str) -> Any:
    """The syntax tree of a unit without annotations, or None."""
    if not PLAUSIBLE.fullmatch(unit):
        return None
    with _pint:
        from ucumvert import InvalidUcumError, parse_ucum

        parser, _ = _ucum()
        try:
            return parse_ucum(unit, parser)
        except InvalidUcumError:
            return None


@cache
def _ucum() -> tuple[Any, Any]:
    """UCUM's parser, and what turns its trees into Pint's quantities. The caller holds the lock."""
    from ucumvert import UcumToPintTransformer, get_ucum_parser

    return get_ucum_parser(), UcumToPintTransformer()
