"""Conditions, medications and Procedures in one form: which code, in what state, from when and until when."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from typing import get_args

from service.fhir.binding import ConditionSource, MedicationKind, MedicationSource, PresenceSource
from service.fhir.bundles import Entry
from service.fhir.elements import Element, at, children, statuses, text
from service.fhir.moments import Moment
from service.fhir.record import PatientRecord


class EpisodeState(Enum):
    """What an entry's status says of it."""

    CURRENT = auto()
    ENDED = auto()
    UNSTATED = auto()
    """It held once, and nothing says whether it still does."""
    NOT_ESTABLISHED = auto()
    """It is only suspected, proposed or declined."""
    UNKNOWN = auto()


CURRENT, ENDED, UNSTATED, NOT_ESTABLISHED, UNKNOWN = EpisodeState
CLINICAL_STATES = dict.fromkeys(("active", "recurrence", "relapse"), CURRENT)
CLINICAL_STATES |= dict.fromkeys(("inactive", "remission", "resolved"), ENDED)
SUSPECTED = {"unconfirmed", "provisional", "differential"}
TIMES_IN_WORDS = [f"{side}{kind}" for side in ("onset", "abatement") for kind in ("Age", "Range", "String")]
HALTED = ("stopped", "on-hold")
NOT_DONE = dict.fromkeys(("draft", "intended", "preparation", "not-done", "not-taken", "declined"), NOT_ESTABLISHED)
TAKING = NOT_DONE | {"active": CURRENT, "on-hold": UNSTATED, "completed": ENDED, "stopped": ENDED}
STATES = {
    "MedicationRequest": TAKING,
    "MedicationStatement": TAKING,
    "MedicationAdministration": TAKING | {"in-progress": CURRENT},
    "MedicationDispense": NOT_DONE | {"in-progress": NOT_ESTABLISHED, "completed": UNSTATED},
    "Procedure": NOT_DONE | {"in-progress": CURRENT, "completed": ENDED},
}


@dataclass(frozen=True)
class Episode:
    """`start` falls back on `recorded`, the day on which the entry was written. Any time may be unknown.

    With `is_end_planned`, it may have ended sooner than `end`. With `is_start_in_words`, the entry tells of its past by
    an age or a text, so the day on which it was written says nothing of when it held.
    """

    state: EpisodeState
    start: Moment | None
    end: Moment | None
    recorded: Moment | None
    is_end_planned: bool = False
    is_start_in_words: bool = False


def kinds_of(source: PresenceSource) -> tuple[str, ...]:
    """The types of resource that a source reads."""
    if isinstance(source, MedicationSource):
        return get_args(MedicationKind)
    return ("Condition",) if isinstance(source, ConditionSource) else ("Procedure",)


def concepts_of(entry: Entry, record: PatientRecord) -> list[object] | None:
    """The CodeableConcepts that say what the entry is. None if they are in a Medication that was not sent."""
    resource = entry.resource
    if "medicationReference" not in resource:
        return [resource.get("medicationCodeableConcept" if entry.kind.startswith("Medication") else "code")]
    if not (reference := text(resource, "medicationReference", "reference")):
        return [resource["medicationReference"]]  # Only a name, or a reason for its absence.
    if (medication := record.medication(entry, reference)) is None:
        return None
    ingredients = children(medication.resource, "ingredient")
    return [medication.resource.get("code"), *(own.get("itemCodeableConcept") for own in ingredients)]


def episode_of(entry: Entry) -> Episode:
    return _condition(entry.resource) if entry.kind == "Condition" else _treatment(entry.resource, entry.kind)


def _condition(condition: Element) -> Episode:
    recorded = Moment.of(condition, ["recordedDate"])
    onset = Moment.of(condition, ["onsetDateTime"], ["onsetPeriod", "start"], ["onsetPeriod", "end"])
    end = Moment.of(condition, ["abatementDateTime"], ["abatementPeriod", "end"])
    state = _condition_state(condition)
    if state is CURRENT:
        end = None  # A condition that has come back keeps the day on which it last abated.
    is_in_words = onset is None and any(map(condition.get, TIMES_IN_WORDS))
    return Episode(state, onset or recorded, end, recorded, is_start_in_words=is_in_words)


def _condition_state(condition: Element) -> EpisodeState:
    verification, clinical = condition.get("verificationStatus"), condition.get("clinicalStatus")
    if statuses(verification) & SUSPECTED:
        return NOT_ESTABLISHED
    if verification and "confirmed" not in statuses(verification):
        return UNKNOWN
    for status, state in CLINICAL_STATES.items():
        if status in statuses(clinical):
            return state
    return ENDED if any(own for name, own in condition.items() if name.startswith("abatement")) else UNSTATED


def _treatment(resource: Element, kind: str) -> Episode:
    """A Procedure, or any of the resources about a medication."""
    is_unordered = resource.get("doNotPerform") is True or resource.get("intent") in ("proposal", "option")
    state = NOT_ESTABLISHED if is_unordered else STATES[kind].get(text(resource, "status"), UNKNOWN)
    periods = list(_periods(resource))
    starts = [start for period in periods if (start := Moment.of(period, ["start"]))]
    ends = [end for period in periods if (end := Moment.of(period, ["end"]))]
    point = Moment.of(resource, ["performedDateTime"], ["effectiveDateTime"], ["whenHandedOver"])
    recorded = Moment.of(resource, ["authoredOn"], ["dateAsserted"])
    start = min(starts, key=lambda moment: moment.order, default=point or recorded)
    end = max(ends, key=lambda moment: moment.order) if ends and len(ends) == len(periods) else None
    is_yet_to_come = end is not None and end.first > date.today()
    is_planned = is_yet_to_come and resource.get("status") in HALTED
    is_planned |= kind == "MedicationRequest" and _may_end_early(resource)
    return Episode(state, start, end, recorded, is_end_planned=is_planned)


def _may_end_early(order: Element) -> bool:
    """An order keeps its dates when it is halted, and may be valid for dispensing long after its course is over."""
    status = text(order, "status")
    return status in HALTED or (status == "completed" and not any(_dosage_periods(order)))


def _dosage_periods(resource: Element) -> list[object]:
    return [at(dosage, "timing", "repeat", "boundsPeriod") for dosage in children(resource, "dosageInstruction")]


def _periods(resource: Element) -> Iterator[Element]:
    """The resource's own period, or else those of its dosages, or else that in which it may be dispensed."""
    own = [resource.get("performedPeriod"), resource.get("effectivePeriod")]
    validity = [at(resource, "dispenseRequest", "validityPeriod")]
    given = next(filter(any, (own, _dosage_periods(resource))), validity)
    return (period for period in given if isinstance(period, dict))
