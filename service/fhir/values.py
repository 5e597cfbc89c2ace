"""A value[x] as the model's own value."""

from dataclasses import dataclass

from service.errors import Unusable, listed, shown
from service.fhir.binding import Answer, Measured
from service.fhir.elements import Node, at, children, codes_of, text
from service.modeling.design.units import convert
from service.modeling.spec.recipe import Label

UCUM = "http://unitsofmeasure.org"


@dataclass(frozen=True)
class Value:
    """`cell` is what /predict would be sent. `words` is for a reader."""

    cell: Label
    words: str


def is_bound(holder: Node) -> bool:
    return at(holder, "valueQuantity", "comparator") is not None


def value_of(holder: Node, source: Measured, unit: str | None) -> Value | None:
    """None where there is no value. Raises `Unusable` for one that is there and cannot be read."""
    kind = next((name for name in holder if name.startswith("value") and holder[name] is not None), None)
    if kind is None or "dataAbsentReason" in holder:
        return None
    if source.values:
        return _coded(kind, holder[kind], source.values)
    number = at(holder[kind], "value") if kind == "valueQuantity" else holder[kind]
    if number is None:
        return None
    if kind not in ("valueQuantity", "valueInteger", "valueDecimal") or not _is_number(number):
        raise Unusable("bad_value", f"Its {shown(kind)} is not a number. A coded value needs `values` in the binding.")
    assert isinstance(number, int | float)
    if kind != "valueQuantity" and isinstance(source, Answer):
        return Value(number, _amount(number, unit))
    if unit is None:
        raise Unusable("bad_value", "It is a quantity, and neither the model nor the binding has a unit for it.")
    own = _unit(holder[kind], unit)
    converted = convert(number, own, unit, source.molar_mass)
    recorded = "" if converted == number else f" (recorded as {_amount(number, own)})"
    return Value(converted, _amount(converted, unit) + recorded)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _unit(quantity: object, wanted: str) -> str:
    """Only a UCUM code is converted. A mere label must be the wanted unit, letter for letter."""
    code, label = text(quantity, "code"), text(quantity, "unit")
    if code and text(quantity, "system") == UCUM:
        return code
    if wanted == (code or label) or (not (code or label) and _is_count(wanted)):
        return wanted
    has = f"only the label {shown(code or label)}" if code or label else "no unit"
    raise Unusable("bad_value", f"It has {has}, where a `code` of the system {UCUM} is needed.")


def _is_count(unit: str) -> bool:
    return unit == "1" or (unit.startswith("{") and unit.find("}") == len(unit) - 1)


def _amount(number: float, unit: str | None) -> str:
    return f"{number:.5g}" + ("" if unit is None or _is_count(unit) else f" {unit}")


def _coded(kind: str, value: object, values: dict[str, Label | None]) -> Value | None:
    if kind in ("valueCodeableConcept", "valueCoding"):
        concept = value if kind == "valueCodeableConcept" else {"coding": [value]}
        keys = codes_of(concept)
        labels = [text(concept, "text"), *(text(coding, "display") for coding in children(concept, "coding"))]
    else:
        labels = []
        keys = [] if isinstance(value, dict | list) else [str(value).lower() if isinstance(value, bool) else str(value)]
    meanings = {values[key] for key in keys if key in values}
    if len(meanings) != 1:
        fault = "several meanings" if meanings else "no meaning"
        raise Unusable("bad_value", f"The binding's `values` give {fault} to {listed(keys) or f'its {shown(kind)}'}.")
    meaning = meanings.pop()
    recorded = next((f" (recorded as {shown(label)})" for label in labels if label), "")
    return None if meaning is None else Value(meaning, f"{meaning}{recorded}")
