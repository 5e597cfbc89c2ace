"""What a patient's record says about each predictor at one moment."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from math import isclose

from service.errors import Unusable, listed, shown
from service.fhir.binding import Age, Answer, Condition, Gender, Measured, Observation, Source, unit_of
from service.fhir.elements import Moment, Node, at, children, codes_of, text
from service.fhir.record import Entry, Record, statuses
from service.fhir.values import Value, is_bound, value_of
from service.modeling.predictors import Predictor

FINAL = ("final", "amended", "corrected")
COMPLETED = ("completed", "amended")
CURRENT = {"active", "recurrence", "relapse"}
BOUND = "only a bound"
ROUNDING = 0.01
"""One result, reported in two units, may differ by this share."""


@dataclass(frozen=True)
class Finding:
    """Without a `value`, `remarks` say why. Only what is `absent` from the record may be imputed."""

    value: Value | None
    entry: Entry | None = None
    moment: Moment | None = None
    remarks: list[str] = field(default_factory=list)
    absent: bool = False


@dataclass(frozen=True)
class Candidate:
    """`holder` has the value[x]. Of values from one time, that of the highest `rank` is used."""

    entry: Entry
    holder: Node
    moment: Moment | None
    is_final: bool
    rank: int = 0

    @property
    def order(self) -> tuple[float, ...]:
        resource = self.entry.resource
        revised = (Moment.read(text(resource, *path)) for path in (["issued"], ["meta", "lastUpdated"]))
        return self.moment.order if self.moment else 0, self.rank, *(own.order if own else 0 for own in revised)


def find(record: Record, predictor: Predictor, source: Source, as_of: Moment) -> Finding:
    try:
        match source:
            case Age():
                return _age(record.patient, as_of)
            case Gender():
                return _gender(record.patient, source)
            case Condition():
                return _condition(record, source, as_of)
            case Observation():
                wanted, candidates = f"Observation with the code {listed(source.codes)}", _observed(record, source)
            case Answer():
                wanted, candidates = f"answer to the item {shown(source.link_id)}", _answered(record, source)
        return _latest(record, candidates, source, unit_of(predictor, source), as_of, wanted)
    except Unusable as error:
        return Finding(None, remarks=[error.detail])


def _age(patient: Entry, as_of: Moment) -> Finding:
    if (born := Moment.read(text(patient.resource, "birthDate"))) is None:
        return Finding(None, remarks=["The Patient has no `birthDate`."], absent=True)
    oldest, youngest = _years(born.first, as_of.last), _years(born.last, as_of.last)
    if oldest < 0:
        raise Unusable("bad_value", f"The Patient was born after {as_of.day}.")
    if oldest != youngest:
        raise Unusable("bad_value", f"The `birthDate` is only {shown(born.day)}, which leaves the age open.")
    return Finding(Value(oldest, f"{oldest} years"), patient)


def _years(born: date, day: date) -> int:
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))


def _gender(patient: Entry, source: Gender) -> Finding:
    gender = text(patient.resource, "gender") or "unknown"
    meanings = {"unknown": None} | {str(name): value for name, value in source.values.items()}
    if gender not in meanings:
        raise Unusable("bad_value", f"The binding's `values` give no meaning to the gender {shown(gender)}.")
    if (meaning := meanings[gender]) is None:
        return Finding(None, remarks=[f"The Patient's `gender` is {gender}."], absent=True)
    return Finding(Value(meaning, gender), patient)


def _condition(record: Record, source: Condition, as_of: Moment) -> Finding:
    reasons, codes = dict[str, None](), set(source.codes)
    for entry in record.all("Condition"):
        resource = entry.resource
        if codes.isdisjoint(codes_of(resource.get("code"))):
            continue
        dates = text(resource, "onsetDateTime"), text(resource, "onsetPeriod", "start"), text(resource, "recordedDate")
        onset = Moment.of(*dates)
        if reason := _barred(record, entry):
            reasons[reason] = None
        elif not statuses(resource.get("verificationStatus")) <= {"confirmed"}:
            reasons["not confirmed"] = None
        elif onset and (onset.may_follow(as_of) if onset.instant else onset.first > as_of.last):
            reasons[f"later than {as_of.day}"] = None
        elif not source.ever and _is_over(resource, as_of):
            reasons["over"] = None
        else:
            return Finding(Value(source.present, "present"), entry, onset)
    if source.absent is None:
        remarks = [f"There is no Condition with the code {listed(source.codes)}.", *_passed_over(reasons)]
        return Finding(None, remarks=remarks, absent=True)
    return Finding(Value(source.absent, "not on record"), remarks=_passed_over(reasons))


def _is_over(condition: Node, as_of: Moment) -> bool:
    clinical = statuses(condition.get("clinicalStatus"))
    if clinical & CURRENT:
        return False
    if end := Moment.of(text(condition, "abatementDateTime"), text(condition, "abatementPeriod", "end")):
        return not end.may_follow(as_of)
    return bool(clinical) or any(name.startswith("abatement") for name in condition)


def _observed(record: Record, source: Observation) -> Iterator[Candidate]:
    final = (*FINAL, "preliminary") if source.preliminary else FINAL
    for position, code in enumerate(source.codes):
        for entry, part in record.observations(code):
            yield Candidate(entry, part, _effective(entry.resource), entry.resource.get("status") in final, -position)


def _effective(observation: Node) -> Moment | None:
    """`issued` is when the result was released, so it counts only where no other time is given."""
    if isinstance(events := at(observation, "effectiveTiming", "event"), list):
        return max(filter(None, (Moment.read(text(event)) for event in events)), key=lambda m: m.order, default=None)
    paths = ["effectiveDateTime"], ["effectiveInstant"], ["effectivePeriod", "end"], ["effectivePeriod", "start"]
    return Moment.of(*(text(observation, *path) for path in paths), text(observation, "issued"))


def _answered(record: Record, source: Answer) -> Iterator[Candidate]:
    for entry in record.all("QuestionnaireResponse"):
        form = text(entry.resource, "questionnaire")
        if source.questionnaire not in (form, form.partition("|")[0]):
            continue
        authored, is_final = Moment.read(text(entry.resource, "authored")), entry.resource.get("status") in COMPLETED
        items = children(entry.resource, "item")
        while items:
            item = items.pop()
            answers = children(item, "answer")
            items += (inner for parent in (item, *answers) for inner in children(parent, "item"))
            if item.get("linkId") == source.link_id:
                yield from (Candidate(entry, answer, authored, is_final) for answer in answers)


def _latest(
    record: Record, candidates: Iterator[Candidate], source: Measured, unit: str | None, as_of: Moment, wanted: str
) -> Finding:
    """A value that is there but cannot be read is a refusal: an older one in its place would mislead."""
    reasons = dict[str, None]()
    newest_first = sorted(((candidate.order, candidate) for candidate in candidates), key=lambda pair: pair[0])[::-1]
    for _, simultaneous in groupby(newest_first, key=lambda pair: pair[0]):
        found = list[tuple[Value, Candidate]]()
        for _, candidate in simultaneous:
            reason = _barred(record, candidate.entry) or _unfit(candidate, source, as_of)
            if not reason and (value := value_of(candidate.holder, source, unit)):
                found.append((value, candidate))
            else:
                reasons[reason or "without a value"] = None
        if found:
            value, chosen = min(found, key=lambda pair: str(pair[0].cell))
            if not all(_agree(value, other) for other, _ in found):
                raise Unusable("bad_value", "The latest values are from the same time, and they disagree.")
            return Finding(value, chosen.entry, chosen.moment, _passed_over(reasons))
    remarks = [f"There is no usable {wanted}.", *_passed_over(reasons)]
    return Finding(None, remarks=remarks, absent=BOUND not in reasons)


def _barred(record: Record, entry: Entry) -> str | None:
    if not record.is_about_patient(entry):
        return "not about this patient"
    if record.is_retracted(entry):
        return "retracted"
    return "changed in meaning by an extension" if entry.resource.get("modifierExtension") else None


def _unfit(candidate: Candidate, source: Measured, as_of: Moment) -> str | None:
    if not candidate.is_final:
        return "not final"
    if candidate.moment is None:
        return "undated"
    if candidate.moment.may_follow(as_of):
        return f"later than {as_of.day}"
    if source.max_age_days is not None and (as_of.last - candidate.moment.first).days > source.max_age_days:
        return f"older than {source.max_age_days} days"
    return BOUND if is_bound(candidate.holder) else None


def _agree(one: Value, other: Value) -> bool:
    if isinstance(one.cell, str) or isinstance(other.cell, str):
        return one.cell == other.cell
    return isclose(one.cell, other.cell, rel_tol=ROUNDING)


def _passed_over(reasons: dict[str, None]) -> list[str]:
    return [f"Entries were passed over as {', or '.join(reasons)}."] if reasons else []
