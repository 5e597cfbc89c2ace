"""What a CDS Hooks client is sent: a model as a service, and a risk as a card."""

import re
from uuid import uuid4

from service.errors import Unusable
from service.fhir.assessment import Assessment
from service.fhir.binding import BoundModel
from service.fhir.elements import Element
from service.fhir.resources import risk_assessment
from service.fhir.searches import prefetch_templates
from service.settings import RecordSystems

MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$@]|:(?=/)|(?<=www)\.")
CARD = re.compile(r"([0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
LONGEST_SUMMARY = 139
OVERRIDE_REASONS = [
    {"system": "urn:clinlogit:override-reason", "code": code, "display": display}
    for code, display in {
        "wrong-values": "The values are wrong or out of date",
        "not-applicable": "The model does not apply to this patient",
        "already-known": "Already taken into account",
    }.items()
]


def service_of(bound: BoundModel) -> Element:
    """The model's entry in discovery."""
    return {
        "hook": "patient-view",
        "id": bound.name,
        "title": bound.outcome_text,
        "description": f"{bound.outcome_text}: the probability according to the model {bound.id}.",
        "prefetch": prefetch_templates(bound.binding),
    }


def risk_card(found: Assessment, settings: RecordSystems) -> Element:
    binding, model = found.bound.binding, found.bound.model
    lacking = "imputed" if model.design.imputer else "not on record"
    rows = [
        [model.label(name), own.value.words if own.value else lacking, own.moment.day if own.moment else ""]
        for name, own in found.findings.items()
    ]
    table = [f"| {' | '.join(map(_plain, row))} |" for row in [["Predictor", "Value", "Date"], ["---"] * 3, *rows]]
    risk = f"{found.bound.outcome_text}: {found.in_words}."
    detail = [_plain(risk), "\n".join(table), *map(_plain, found.cautions)]
    marks: list[str] = [mark for mark in ("extrapolated", "imputed") if mark in found.prediction]
    if len(found.cautions) > len(marks):  # Many clients fold the detail away.
        marks.append("see notes")
    is_high = binding.warn_above is not None and found.probability > binding.warn_above
    label = "Save this estimate to the record"
    action = {"type": "create", "description": label, "resource": risk_assessment(found, settings)}
    return _card(found.bound, ", ".join([found.in_words, *marks]), detail) | {
        "indicator": "warning" if is_high else "info",
        "suggestions": [{"label": label, "uuid": str(uuid4()), "actions": [action]}],
        "selectionBehavior": "at-most-one",
        "overrideReasons": OVERRIDE_REASONS,
    }


def no_risk_card(bound: BoundModel, refusal: Unusable) -> Element:
    """Silence could be taken for a low risk."""
    faults = refusal.extra["errors"]
    verdict = f"not estimated, as {len(faults)} of {len(bound.binding.predictors)} values cannot be had"
    return _card(bound, verdict, [_plain(fault["detail"]) for fault in faults])


def version_of(card: str) -> int | None:
    """A card's uuid starts with the version that made it, which may no longer be live when feedback comes."""
    return int(match[1], 16) if (match := CARD.fullmatch(card)) else None


def _card(bound: BoundModel, verdict: str, paragraphs: list[str]) -> Element:
    """A summary that would be too long loses the end of the outcome's text, and never its horizon or the verdict."""
    ending = f"{bound.horizon}: {verdict}"
    outcome, room = bound.binding.outcome_text, LONGEST_SUMMARY - len(ending)
    return {
        "uuid": f"{bound.version:08x}{str(uuid4())[8:]}",
        "summary": f"{outcome if len(outcome) <= room else outcome[: room - 1] + '…'}{ending}",
        "detail": "\n\n".join(paragraphs),
        "indicator": "info",
        "source": {"label": f"clinlogit model {bound.id}"},
    }


def _plain(words: str) -> str:
    """As Markdown that shows these very characters, on one line."""
    return MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
