"""The reads and searches that gather what a binding needs."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from urllib.parse import quote

from service.fhir.binding import (
    Binding,
    ConditionSource,
    InputSource,
    MedicationSource,
    ObservationSource,
    ProcedureSource,
    QuestionnaireSource,
)
from service.fhir.codes import LOINC, system_url

PATIENT_KEY = "patient"
PATIENT_ID = "{{context.patientId}}"
PAGE_SIZE = 200
MOST_CODES_IN_URL = 200
ZONE_MARGIN = timedelta(days=1)
"""A server reads a bare date in its own time zone, so searches begin a day early."""
PRESSURE_PANELS = [f"{LOINC}|85354-9", f"{LOINC}|55284-4"]
# A search by `code` does not look into components, and few servers offer one that does.
PANELS = {f"{LOINC}|8480-6": PRESSURE_PANELS, f"{LOINC}|8462-4": PRESSURE_PANELS}


@dataclass(frozen=True)
class Search:
    """For a patient's resources of the type `kind`: newest first by the parameter `dated_by`, and `days` back."""

    kind: str
    criteria: str = ""
    dated_by: str | None = None
    days: int | None = None

    @property
    def undated_key(self) -> str:
        """The prefetch key of the same search over all dates, whose result will do for this one too."""
        query = f"{self.kind}?patient={PATIENT_ID}{self.criteria}&_count={PAGE_SIZE}"
        return f"{self.kind.lower()}-{hashlib.sha256(query.encode()).hexdigest()[:8]}"

    @property
    def key(self) -> str:
        """It changes with the search, so that what a client fetched for an earlier binding is not mistaken for it."""
        return self.undated_key if self.days is None else f"{self.undated_key}-{self.days}d"

    def earliest(self, today: date) -> date | None:
        return None if self.days is None else today - timedelta(days=self.days) - ZONE_MARGIN

    def url(self, patient_id: str, since: date | None) -> str:
        """Relative to the server's base."""
        dates = f"&{self.dated_by}=ge{since}" if since else ""
        order = f"&_sort=-{self.dated_by}" if self.dated_by else ""
        criteria = self.criteria.replace("|", "%7C")
        return f"{self.kind}?patient={patient_id}{criteria}{dates}{order}&_count={PAGE_SIZE}"


def searches_of(binding: Binding) -> dict[Search, list[InputSource]]:
    """Each search, and the sources that need it."""
    found: dict[Search, list[InputSource]] = {}
    for source in binding.predictors.values():
        for search in _searches(source):
            found.setdefault(search, []).append(source)
    return found


def prefetch_templates(binding: Binding) -> dict[str, str]:
    """CDS Hooks 2.0 has no token for a date, so the first day is written out. An old template only finds more."""
    today = date.today()
    searches = {search.key: search.url(PATIENT_ID, search.earliest(today)) for search in searches_of(binding)}
    return {PATIENT_KEY: f"Patient/{PATIENT_ID}", **searches}


def _searches(source: InputSource) -> Iterator[Search]:
    """Absence is never sought by code: that would hide entries in another code system, and not every server can."""
    match source:
        case ObservationSource():
            yield Search("Observation", _code_criterion(source), "date", source.max_age_days)
        case QuestionnaireSource():
            criteria = _criterion("questionnaire", [source.questionnaire])
            yield Search("QuestionnaireResponse", criteria, "authored", source.max_age_days)
        case ConditionSource():
            yield Search("Condition")
        case MedicationSource():
            yield from (Search(kind, f"&_include={kind}:medication") for kind in source.searches)
        case ProcedureSource():
            yield Search("Procedure", "", "date", source.max_age_days)


def _code_criterion(source: ObservationSource) -> str:
    """Empty where the codes cannot be put in a URL, so that all Observations are asked for."""
    written = [*source.codes, *(source.panels or ())]
    if len(written) > MOST_CODES_IN_URL or any(code.endswith("*") for code in written):
        return ""
    by_url = [f"{system_url(system)}|{code}" for system, code in (own.split("|") for own in written)]
    return _criterion("code", [*written, *by_url, *(panel for code in by_url for panel in PANELS.get(code, ()))])


def _criterion(parameter: str, values: list[str]) -> str:
    return f"&{parameter}={quote(','.join(dict.fromkeys(values)), ':/|,')}"
