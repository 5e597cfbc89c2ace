"""The latest usable value among a patient's Observations or answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, isclose

from service.errors import Unusable, listed, shown
from service.fhir.binding import Answer, Measured, Observation
from service.fhir.bundles import Entry
from service.fhir.elements import Moment, Node, at, children, text
from service.fhir.findings import Finding, passed_over
from service.fhir.record import DOUBTS, Record
from service.fhir.values import Value, is_bound, value_of

FINAL = ("final", "amended", "corrected")
COMPLETED = ("completed", "amended")
BOUND, UNDATED = "only a bound", "undated"
ROUNDING = 0.01
"""One result, reported in two units, may differ by this share."""


@dataclass(slots=True)
class Candidate:
    """`holder` has the value[x]. `rank` is higher for an earlier code of the binding."""

    entry: Entry
    holder: Node
    moment: Moment | None
    is_final: bool
    rank: int = 0

    @property
    def order(self) -> tuple[float, int]:
        return self.moment.order if self.moment else inf, self.rank

    def yields_to(self, other: "Candidate") -> bool:
        """Where times do not settle it, the code does, and then the later release."""
        if self.moment is None or other.moment is None:
            return False
        if self.moment.precedes(other.moment):
            return True
        if other.moment.precedes(self.moment):
            return False
        if self.rank != other.rank:
            return self.rank < other.rank
        own, others = (Moment.of(candidate.entry.resource, ["issued"]) for candidate in (self, other))
        return own is not None and others is not None and own.precedes(others)


def find_latest(record: Record, source: Observation | Answer, unit: str | None, as_of: Moment) -> Finding:
    """A value that is there but cannot be read is a refusal: an older one in its place would mislead."""
    candidates = _observed(record, source) if isinstance(source, Observation) else _answered(record, source)
    usable, reasons = list[tuple[Candidate, Value | Unusable]](), list[str]()
    for candidate in sorted(candidates, key=lambda own: own.order, reverse=True):
        if usable and candidate.yields_to(usable[0][0]):
            continue
        if reason := record.objection_to(candidate.entry) or _unfit(candidate, source, as_of):
            reasons.append(reason)
        elif not (reading := _read(candidate, source, unit)):
            reasons.append("without a value")
        else:
            usable.insert(0 if usable and usable[0][0].yields_to(candidate) else len(usable), (candidate, reading))
    if not usable:
        remarks = [f"There is no usable {_wanted(source)}.", *passed_over(reasons)]
        return Finding(None, remarks=remarks, absent={*DOUBTS, BOUND, UNDATED}.isdisjoint(reasons))
    chosen, value = _agreed([pair for pair in usable if not pair[0].yields_to(usable[0][0])])
    return Finding(value, chosen.entry, chosen.moment, passed_over(reasons))


def _wanted(source: Observation | Answer) -> str:
    if isinstance(source, Observation):
        return f"Observation with the code {listed(source.codes)}"
    return f"answer to the item {shown(source.link_id)}"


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
    return Moment.of(observation, *paths, ["issued"])


def _answered(record: Record, source: Answer) -> Iterator[Candidate]:
    for entry in record.all("QuestionnaireResponse"):
        form = text(entry.resource, "questionnaire")
        if source.questionnaire not in (form, form.partition("|")[0]):
            continue
        authored, is_final = Moment.read(text(entry.resource, "authored")), entry.resource.get("status") in COMPLETED
        items, found = children(entry.resource, "item"), list[Node]()
        while items:
            item = items.pop()
            answers = children(item, "answer")
            items += (inner for parent in (item, *answers) for inner in children(parent, "item"))
            if item.get("linkId") == source.link_id:
                found += answers
        yield from (Candidate(entry, answer, authored, is_final) for answer in found or [{}])


def _unfit(candidate: Candidate, source: Measured, as_of: Moment) -> str | None:
    if not candidate.is_final:
        return "not final"
    if candidate.moment is None:
        return UNDATED
    if candidate.moment.may_follow(as_of):
        return f"later than {as_of.day}"
    if source.max_age_days is not None and (as_of.last - candidate.moment.first).days > source.max_age_days:
        return f"older than {source.max_age_days} days"
    return BOUND if is_bound(candidate.holder) else None


def _read(candidate: Candidate, source: Measured, unit: str | None) -> Value | Unusable | None:
    try:
        return value_of(candidate.holder, source, unit)
    except Unusable as error:
        return error


def _agreed(latest: list[tuple[Candidate, Value | Unusable]]) -> tuple[Candidate, Value]:
    """The same one in whatever order they were sent."""
    values = []
    for candidate, reading in latest:
        if isinstance(reading, Unusable):
            raise reading
        values.append((candidate, reading))
    chosen, value = min(values, key=lambda pair: str(pair[1].cell))
    if not all(_agree(value, other) for _, other in values):
        raise Unusable("bad_value", "The latest values disagree, and their times do not tell which is the later.")
    return chosen, value


def _agree(one: Value, other: Value) -> bool:
    if isinstance(one.cell, str) or isinstance(other.cell, str):
        return one.cell == other.cell
    return isclose(one.cell, other.cell, rel_tol=ROUNDING)
