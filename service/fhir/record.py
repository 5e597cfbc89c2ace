"""One patient's resources, taken from Bundles that may hold other patients' too."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from service.errors import Unusable, shown
from service.fhir.bundles import Entry, located
from service.fhir.codes import CodeList, codes_of
from service.fhir.elements import Element, children, text
from service.fhir.gaps import Gap, gaps_in_labels
from service.fhir.versions import current_versions, is_retracted

UNATTRIBUTED = "not known to be about this patient"
MODIFIED = "changed in meaning by an extension"
DOUBTS = (UNATTRIBUTED, MODIFIED)
"""Objections to an entry that may hold for the patient all the same."""


class PatientRecord:
    """`server` is the FHIR server that the entries came from, if that is known."""

    def __init__(
        self, entries: Iterable[Entry], gaps: Iterable[Gap], subject: str | None = None, server: str | None = None
    ) -> None:
        by_kind: dict[str, list[Entry]] = {}
        for entry in entries:
            by_kind.setdefault(entry.kind, []).append(entry)
        self._by_kind = {kind: list(current_versions(own)) for kind, own in by_kind.items()}
        self.patient, self._server = _the_patient(self.all("Patient"), subject), server or None
        self._gaps = [*gaps, *gaps_in_labels(self.patient.resource, None, ["REDACTED", "MASKED"])]
        containers = [entry for own in self._by_kind.values() for entry in own if "contained" in entry.resource]
        for inner in (inner for container in containers for inner in container.contained()):
            self._by_kind.setdefault(inner.kind, []).append(inner)

    def all(self, kind: str) -> list[Entry]:
        """The current version of each resource of a type, whomever it is about."""
        return self._by_kind.get(kind, [])

    def gaps(self, *kinds: str) -> list[Gap]:
        """The signs that resources of these types were left out. A search that was cut short comes first."""
        return sorted((gap for gap in self._gaps if gap.kind in (None, *kinds)), key=lambda gap: not gap.is_cut_short)

    def observations(self, codes: CodeList) -> Iterator[tuple[Entry, Element, int]]:
        """Each Observation with a listed code, the part that has it (itself or a component), and the code's place."""
        for code, holders in self._by_code.items():
            if (position := codes.position(code)) is not None:
                yield from ((entry, part, position) for entry, part in holders)

    def medication(self, entry: Entry, reference: str) -> Entry | None:
        """The Medication to which the entry refers, if it is in the record."""
        if reference.startswith("#"):
            return self._contained_medications.get((entry.container or entry, reference[1:]))
        server, local = located(reference)
        absolute = f"{server or entry.server}/{local}"
        found = self._medications.get(reference) or self._medications.get(absolute)
        return found or self._medications.get(local or "")

    def objection_to(self, entry: Entry, *parts: Element) -> str | None:
        """Why the entry, or these parts of it, tell nothing about the patient, whatever their value."""
        is_theirs = self._is_about_patient(entry)
        if is_theirs is False:
            return "not about this patient"
        if is_retracted(entry):
            return "retracted"
        if is_theirs is None:
            return UNATTRIBUTED
        elements = (entry.container or entry).resource, entry.resource, *parts
        return MODIFIED if any(element.get("modifierExtension") for element in elements) else None

    def _is_about_patient(self, entry: Entry) -> bool | None:
        """None where that cannot be told."""
        reference = text(entry.resource, "subject", "reference")
        if entry.resource.get("focus"):  # It is about a fetus or a donor, say.
            return False
        if reference == "#" and entry.container and entry.container.kind == "Patient":
            reference = entry.container.url or entry.container.reference
        if reference and reference == self.patient.url:
            return True
        server, local = located(reference)
        if (local or reference) in self._linked:
            return None
        if reference in self._urls:
            return False
        if local != self.patient.reference:
            return False if local and text(self.patient.resource, "id") else None
        # Ids are unique within one server only, and a relative reference is to its writer's own. Behind a proxy, a
        # server's name for itself is not the one by which it is called.
        return (server or entry.server) in (None, self._server, self.patient.server or entry.server) or None

    @cached_property
    def _linked(self) -> set[str]:
        """Other records of the same person, such as those that were merged into this one."""
        others = (text(link, "other", "reference") for link in children(self.patient.resource, "link"))
        return {located(other)[1] or other for other in others} - {self.patient.reference}

    @cached_property
    def _urls(self) -> set[str]:
        return {patient.url for patient in self.all("Patient") if patient.url}

    @cached_property
    def _medications(self) -> dict[str, Entry]:
        apart = [entry for entry in self.all("Medication") if not entry.container]
        return {name: entry for entry in apart for name in (entry.url, entry.reference) if name}

    @cached_property
    def _contained_medications(self) -> dict[tuple[Entry, str], Entry]:
        """By their container, and their id within it."""
        return {(own.container, text(own.resource, "id")): own for own in self.all("Medication") if own.container}

    @cached_property
    def _by_code(self) -> dict[str, list[tuple[Entry, Element]]]:
        found: dict[str, list[tuple[Entry, Element]]] = {}
        for entry in self.all("Observation"):
            components = children(entry.resource, "component") if "component" in entry.resource else ()
            for part in (entry.resource, *components):
                for code in codes_of(part.get("code")):
                    found.setdefault(code, []).append((entry, part))
        return found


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
    if any(link.get("type") == "replaced-by" for link in children(patient.resource, "link")):
        raise Unusable("patient_replaced", "The Patient was merged into another, whose record is the one to use.")
    return patient
