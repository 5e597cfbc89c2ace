"""The inputs of `$predict`, from its query and its body."""

from collections.abc import Iterable
from dataclasses import dataclass

from service.errors import Unusable, listed, shown
from service.fhir.bundles import entries_of
from service.fhir.elements import Element, children, text
from service.fhir.gaps import gaps_in_bundle, gaps_in_labels, gaps_in_outcome
from service.fhir.moments import Moment, read_as_of
from service.fhir.record import PatientRecord

OPTIONS = ("model", "as_of", "subject", "extrapolate")
FORMATTING = ("_format", "_pretty")


@dataclass(frozen=True)
class PredictParameters:
    """What `$predict` is asked, but for the model, which is looked up first."""

    as_of: Moment
    extrapolate: bool
    record: PatientRecord


def read_parameters(query: Iterable[tuple[str, str]], body: Element) -> PredictParameters:
    options, resources = read_options(query, body)
    entries = list(entries_of(*resources))
    gaps = [gap for entry in entries if entry.kind == "Bundle" for gap in gaps_in_bundle(entry.resource)]
    gaps += (gap for resource in resources for gap in gaps_in_outcome(resource, None))
    if text(body, "resourceType") == "Parameters":
        gaps += gaps_in_labels(body, None)
    record = PatientRecord(entries, gaps, options.get("subject"))
    return PredictParameters(read_as_of(options.get("as_of")), options.get("extrapolate") == "true", record)


def read_options(query: Iterable[tuple[str, str]], body: Element) -> tuple[dict[str, str], list[Element]]:
    """The parameters that are plain values, by name, and those that are resources."""
    resources, given = [body], [pair for pair in query if pair[0] not in FORMATTING]
    if text(body, "resourceType") == "Parameters":
        parameters = children(body, "parameter")
        resources = [own["resource"] for own in parameters if isinstance(own.get("resource"), dict)]
        given += [(text(own, "name"), _value(own)) for own in parameters if not isinstance(own.get("resource"), dict)]
    elif text(body, "resourceType") != "Bundle":
        raise Unusable("not_a_bundle", "The body must be a Bundle or a Parameters resource.")
    return _options(given), resources


def _value(parameter: Element) -> str:
    value = next((value for name, value in parameter.items() if name.startswith("value")), None)
    return str(value).lower() if isinstance(value, bool) else text(value) or text(value, "reference")


def _options(given: list[tuple[str, str]]) -> dict[str, str]:
    options: dict[str, str] = {}
    for name, value in given:
        if name not in OPTIONS:
            raise Unusable("invalid_request", f"There is no parameter {shown(name)}, only {listed(OPTIONS)}.")
        if options.setdefault(name, value) != value:
            raise Unusable("invalid_request", f"`{name}` is given twice, with different values.")
    if "model" not in options:
        raise Unusable("invalid_request", "Name the `model`, as in $predict?model=NAME.")
    if options.get("extrapolate", "false") not in ("true", "false"):
        raise Unusable("invalid_request", "`extrapolate` is true or false.")
    return options
