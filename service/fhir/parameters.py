"""The inputs of `$predict`, from its query and its body."""

from collections.abc import Iterable
from dataclasses import dataclass

from service.errors import Unusable, listed, shown
from service.fhir.bundles import entries_of, lacks_matches, reports_failure
from service.fhir.elements import Moment, Node, children, read_as_of, text
from service.fhir.record import Record

OPTIONS = ("model", "as_of", "subject", "extrapolate")
FORMATTING = ("_format", "_pretty")


@dataclass(frozen=True)
class Inputs:
    model: str
    as_of: Moment
    extrapolate: bool
    record: Record


def read_inputs(query: Iterable[tuple[str, str]], body: Node) -> Inputs:
    resources, given = [body], [pair for pair in query if pair[0] not in FORMATTING]
    if text(body, "resourceType") == "Parameters":
        parameters = children(body, "parameter")
        resources = [own["resource"] for own in parameters if isinstance(own.get("resource"), dict)]
        given += [(text(own, "name"), _value(own)) for own in parameters if not isinstance(own.get("resource"), dict)]
    elif text(body, "resourceType") != "Bundle":
        raise Unusable("not_a_bundle", "The body must be a Bundle or a Parameters resource.")
    options = _options(given)
    entries = list(entries_of(*resources))
    is_partial = any(entry.kind == "Bundle" and lacks_matches([entry.resource]) for entry in entries)
    if is_partial or any(map(reports_failure, resources)):
        detail = "A search failed or has more pages, and the rest may hold later values. Send all in one Bundle."
        raise Unusable("incomplete_bundle", detail)
    record = Record(entries, options.get("subject"))
    return Inputs(options["model"], read_as_of(options.get("as_of")), options.get("extrapolate") == "true", record)


def _value(parameter: Node) -> str:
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
