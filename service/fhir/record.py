"""One patient's resources, taken from Bundles that may hold other patients' too."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from service.errors import Unusable, shown
from service.fhir.elements import Node, children, codes_of, text

ID = re.compile(r"[A-Za-z0-9.-]{1,256}")
RESTFUL = re.compile(r"(?:(https?://\S+?)/)?([A-Za-z]+/[A-Za-z0-9.-]+)(?:/_history/[A-Za-z0-9.-]+)?")
LONGEST_URL = 1000


class Entry:
    __slots__ = ("kind", "resource", "url")

    def __init__(self, resource: Node, url: str = "") -> None:
        self.resource, self.url, self.kind = resource, url, text(resource, "resourceType")

    @property
    def reference(self) -> str:
        """How to refer to it. Empty if it has neither an id nor a URL."""
        own = text(self.resource, "id")
        return f"{self.kind}/{own}" if ID.fullmatch(own) else self.url

    @property
    def server(self) -> str | None:
        return _located(self.url)[0]


class Record:
    """`server` is the FHIR server that the entries came from, if that is known."""

    def __init__(self, entries: Iterable[Entry], subject: str | None = None, server: str | None = None) -> None:
        self._by_kind: dict[str, list[Entry]] = {}
        for entry in entries:
            self._by_kind.setdefault(entry.kind, []).append(entry)
        self.patient = _the_patient(self.all("Patient"), subject)
        self._server = self.patient.server or server

    def all(self, kind: str) -> list[Entry]:
        return self._by_kind.get(kind, [])

    def observations(self, code: str) -> list[tuple[Entry, Node]]:
        """Each Observation with this code, and the part that has it: itself or a component."""
        return self._by_code.get(code, [])

    def is_about_patient(self, entry: Entry) -> bool:
        reference = text(entry.resource, "subject", "reference")
        if not reference or "focus" in entry.resource:  # With a focus it is about a fetus or a donor, say.
            return False
        if reference == self.patient.url:
            return True
        server, local = _located(reference)
        # Ids are unique within one server only, and a relative reference is to its writer's own.
        same_server = (server or entry.server or self._server) == (self._server or entry.server)
        return same_server and local == self.patient.reference

    def is_retracted(self, entry: Entry) -> bool:
        """In any of its versions, as a history holds the earlier ones too."""
        return _is_retracted(entry.resource) or entry.reference in self._retracted

    @cached_property
    def _retracted(self) -> set[str]:
        entries = (entry for entries in self._by_kind.values() for entry in entries)
        return {entry.reference for entry in entries if _is_retracted(entry.resource)} - {""}

    @cached_property
    def _by_code(self) -> dict[str, list[tuple[Entry, Node]]]:
        found: dict[str, list[tuple[Entry, Node]]] = {}
        for entry in self.all("Observation"):
            for part in (entry.resource, *children(entry.resource, "component")):
                for code in codes_of(part.get("code")):
                    found.setdefault(code, []).append((entry, part))
        return found


def entries_of(*resources: Node) -> Iterator[Entry]:
    """The resources themselves, with Bundles opened, and Bundles in those."""
    waiting = [Entry(resource) for resource in resources]
    while waiting:
        entry = waiting.pop()
        yield entry
        if entry.kind == "Bundle":
            waiting += (
                Entry(inner["resource"], text(inner, "fullUrl")[:LONGEST_URL])
                for inner in children(entry.resource, "entry")
                if isinstance(inner.get("resource"), dict)
            )


def next_page(bundle: Node) -> str:
    return next((text(link, "url") for link in children(bundle, "link") if link.get("relation") == "next"), "")


def lacks_matches(pages: list[Node]) -> bool:
    """Whether a search found more than these pages hold, or broke off."""
    entries = [entry for page in pages for entry in children(page, "entry")]
    total = pages[0].get("total")
    n_others = sum("search" in entry and text(entry, "search", "mode") in ("include", "outcome") for entry in entries)
    return (
        any(map(_is_failure, entries))
        or bool(next_page(pages[-1]))
        or (isinstance(total, int) and total > len(entries) - n_others)
    )


def _is_failure(entry: Node) -> bool:
    if "response" in entry and text(entry, "response", "status").startswith(("4", "5")):
        return True
    issues = children(entry.get("resource"), "issue")
    return bool(issues) and any(issue.get("severity") in ("error", "fatal") for issue in issues)


def _is_retracted(resource: Node) -> bool:
    if resource.get("status") in ("entered-in-error", "cancelled"):
        return True
    verification = resource.get("verificationStatus")
    return verification is not None and not {"entered-in-error", "refuted"}.isdisjoint(statuses(verification))


def statuses(concept: object) -> set[str]:
    """A Condition's status. Older systems send a plain code."""
    return {concept} if isinstance(concept, str) else {text(coding, "code") for coding in children(concept, "coding")}


def _located(reference: str) -> tuple[str | None, str | None]:
    """The server, if the reference is absolute, and `Type/id`."""
    match = RESTFUL.fullmatch(reference[:LONGEST_URL])
    return (match[1], match[2]) if match else (None, None)


def _the_patient(patients: list[Entry], subject: str | None) -> Entry:
    if subject is not None:
        patients = [p for p in patients if subject in (p.url, p.reference, text(p.resource, "id"))]
    if not patients:
        raise Unusable(
            "no_patient", f"There is no Patient{f' {shown(subject)}' if subject else ''} among the resources."
        )
    identities = {(p.reference, text(p.resource, "birthDate"), text(p.resource, "gender")) for p in patients}
    if len(identities) > 1 or len({p.url for p in patients if p.url}) > 1:
        raise Unusable("several_patients", "There are several Patients. Name one with `subject`, or send one alone.")
    patient = max(patients, key=lambda entry: entry.url)
    if not patient.reference:
        raise Unusable("no_patient", "The Patient needs an `id`, or its entry a `fullUrl`.")
    return patient
