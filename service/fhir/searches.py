"""The reads and searches that gather what a binding needs."""

import hashlib
from urllib.parse import quote

from service.fhir.binding import Answer, Binding, Condition, Observation, Source

PATIENT_ID = "{{context.patientId}}"
PAGE_SIZE = 200
LOINC = "http://loinc.org|"
PRESSURE_PANELS = [f"{LOINC}85354-9", f"{LOINC}55284-4"]
# A search by `code` does not look into components, and few servers offer one that does.
PANELS = {f"{LOINC}8480-6": PRESSURE_PANELS, f"{LOINC}8462-4": PRESSURE_PANELS}


def prefetch_templates(binding: Binding) -> dict[str, str]:
    """A key is made from its query, so that what a client fetched for an earlier binding is never mistaken for it."""
    queries = filter(None, map(_query, binding.predictors.values()))
    keyed = {f"{query.partition('?')[0].lower()}-{_digest(query)}": query for query in queries}
    return {"patient": f"Patient/{PATIENT_ID}", **keyed}


def _query(source: Source) -> str | None:
    match source:
        case Observation():
            panels = [*(source.panels or ()), *(panel for code in source.codes for panel in PANELS.get(code, ()))]
            return _search("Observation", "code", [*source.codes, *panels])
        case Condition():
            return _search("Condition", "code", source.codes)
        case Answer():
            return _search("QuestionnaireResponse", "questionnaire", [source.questionnaire])
    return None


def _search(kind: str, parameter: str, values: list[str]) -> str:
    return (
        f"{kind}?patient={PATIENT_ID}&{parameter}={quote(','.join(dict.fromkeys(values)), ':/|,')}&_count={PAGE_SIZE}"
    )


def _digest(query: str) -> str:
    return hashlib.sha256(query.encode()).hexdigest()[:8]
