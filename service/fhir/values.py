"""A value[x] as the model's own value."""

from service.errors import Unusable, listed, shown
from service.fhir.binding import QuestionnaireSource, ValueSource
from service.fhir.codes import UCUM, codes_of, system_url
from service.fhir.elements import Element, at, children, is_masked, statuses, text
from service.fhir.findings import InputValue
from service.fhir.gaps import gaps_in_labels
from service.modeling.design.units import convert

VALUE_ELEMENTS = ("value", "_value", "dataAbsentReason")
"""How the names of the elements start that hold a value, or say why there is none."""
OFF_SCALE = {"<", ">", "negative-infinity", "positive-infinity", "ninf", "pinf"}
"""Codes of `interpretation`, of `dataAbsentReason`, and of HL7's null flavours."""


def value_of(holder: Element, source: ValueSource, unit: str | None) -> InputValue | None:
    """None where there is no value. Raises `Unusable` for one that is there and cannot be read."""
    kind = next((name for name in holder if name.startswith("value") and holder[name] is not None), None)
    is_redacted = kind is None and gaps_in_labels(holder, None)
    if is_redacted or any(is_masked(holder[name]) for name in holder if name.startswith(VALUE_ELEMENTS)):
        raise Unusable("bad_value", "The latest value is withheld.")
    if _is_off_scale(holder) and not source.values:
        raise Unusable("bad_value", "The latest value is only a bound: it is off the instrument's scale.")
    if kind is None or "dataAbsentReason" in holder:
        return None
    if source.values:
        return _coded(kind, holder[kind], source)
    number = at(holder[kind], "value") if kind == "valueQuantity" else holder[kind]
    if number is None:
        return None
    if kind not in ("valueQuantity", "valueInteger", "valueDecimal") or not _is_number(number):
        raise Unusable("bad_value", f"Its {shown(kind)} is not a number. A coded value needs `values` in the binding.")
    assert isinstance(number, int | float)
    if (comparator := at(holder[kind], "comparator")) is not None:
        raise Unusable("bad_value", f"The latest value is only a bound, {shown(f'{comparator}{number:g}')}.")
    if kind != "valueQuantity" and isinstance(source, QuestionnaireSource):
        return InputValue(number, _amount(number, unit))
    if unit is None:
        raise Unusable("bad_value", "It is a quantity, and neither the model nor the binding has a unit for it.")
    own = _unit(holder[kind], unit, source.unit_aliases or {})
    converted = convert(number, own, unit, source.molar_mass)
    recorded = "" if converted == number else f" (recorded as {_amount(number, own)})"
    return InputValue(converted, _amount(converted, unit) + recorded)


def _is_off_scale(holder: Element) -> bool:
    """Whether it says so in another way than by a number with a `comparator`."""
    flags = [holder.get("dataAbsentReason"), *children(holder, "interpretation")]
    if any(not OFF_SCALE.isdisjoint(statuses(flag)) for flag in flags):
        return True
    has_no_number = "dataAbsentReason" in holder or at(holder, "valueQuantity", "value") is None
    return has_no_number and at(holder, "valueQuantity", "comparator") is not None


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _unit(quantity: object, wanted: str, aliases: dict[str, str]) -> str:
    """The quantity's UCUM unit. A local code or a mere label needs an alias, or to be the wanted unit itself."""
    code, label = text(quantity, "code"), text(quantity, "unit")
    if code in aliases:
        return aliases[code]
    if code and system_url(text(quantity, "system")) == UCUM:
        return code
    if label in aliases:
        return aliases[label]
    if wanted == (code or label) or (not (code or label) and _is_count(wanted)):
        return wanted
    if not (code or label):
        raise Unusable("bad_value", "It has no unit.")
    detail = f"It has only the label {shown(code or label)}. It needs a UCUM `code`, or `unit_aliases` in the binding."
    raise Unusable("bad_value", detail)


def _is_count(unit: str) -> bool:
    return unit == "1" or (unit.startswith("{") and unit.find("}") == len(unit) - 1)


def _amount(number: float, unit: str | None) -> str:
    return f"{number:.5g}" + ("" if unit is None or _is_count(unit) else f" {unit}")


def _coded(kind: str, value: object, source: ValueSource) -> InputValue | None:
    """By the binding's `values`."""
    values, (codes, coded_values) = source.values or {}, source.coded_values
    if kind in ("valueCodeableConcept", "valueCoding"):
        concept = value if kind == "valueCodeableConcept" else {"coding": [value]}
        keys = codes_of(concept)
        labels = [text(concept, "text"), *(text(coding, "display") for coding in children(concept, "coding"))]
        meanings = {coded_values[position] for key in keys if (position := codes.position(key)) is not None}
    else:
        labels = []
        keys = [] if isinstance(value, dict | list) else [str(value).lower() if isinstance(value, bool) else str(value)]
        meanings = {values[key] for key in keys if key in values}
    if len(meanings) != 1:
        fault = "several meanings" if meanings else "no meaning"
        raise Unusable("bad_value", f"The binding's `values` give {fault} to {listed(keys) or f'its {shown(kind)}'}.")
    meaning = meanings.pop()
    recorded = next((f" (recorded as {shown(label)})" for label in labels if label), "")
    return None if meaning is None else InputValue(meaning, f"{meaning}{recorded}")
