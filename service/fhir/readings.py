"""The Observations and answers that may give an input its value, each with its time."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from service.fhir.binding import ObservationSource, QuestionnaireSource
from service.fhir.bundles import Entry
from service.fhir.elements import Element, at, children, text
from service.fhir.moments import Moment
from service.fhir.record import PatientRecord

FINAL = ("final", "amended", "corrected")
COMPLETED = ("completed", "amended")
SEARCH_DAYS = 1
"""A period that ends on the day of the search has not ended. Another time zone may call that day yesterday."""


@dataclass(slots=True)
class Reading:
    """`parts` lead from the resource down to the element with the value[x]. `rank` is higher for an earlier code.

    `moment` is the last time at which the value is known to have been true. `period_holds` says whether its period
    still holds at `as_of`, and is None for a point in time.
    """

    entry: Entry
    parts: tuple[Element, ...]
    is_final: bool
    moment: Moment | None
    period_holds: bool | None = None
    rank: int = 0

    @property
    def order(self) -> tuple[float, int]:
        return self.moment.order if self.moment else inf, self.rank

    def yields_to(self, other: "Reading") -> bool:
        """Where times do not settle it, the code does, and then the later release."""
        if self.moment is None or other.moment is None:
            return False
        if self.moment.precedes(other.moment):
            return True
        if other.moment.precedes(self.moment):
            return False
        if self.rank != other.rank:
            return self.rank < other.rank
        own, others = (Moment.of(reading.entry.resource, ["issued"]) for reading in (self, other))
        return own is not None and others is not None and own.precedes(others)


def observed(record: PatientRecord, source: ObservationSource, as_of: Moment) -> Iterator[Reading]:
    final = (*FINAL, "preliminary") if source.preliminary else FINAL
    for entry, part, position in record.observations(source.code_list):
        observation = entry.resource
        if Moment.of(observation, ["effectivePeriod", "start"], ["effectivePeriod", "end"]):
            moment, holds = _period(observation, bool(source.values), as_of)
        else:
            moment, holds = _point(observation), None
        yield Reading(entry, (part,), observation.get("status") in final, moment, holds, -position)


def answered(record: PatientRecord, source: QuestionnaireSource) -> Iterator[Reading]:
    """A response that skips the item gives a reading without a value."""
    for entry in record.all("QuestionnaireResponse"):
        form = text(entry.resource, "questionnaire")
        if source.questionnaire not in (form, form.partition("|")[0]):
            continue
        authored, is_final = Moment.of(entry.resource, ["authored"]), entry.resource.get("status") in COMPLETED
        paths = list(_answers(entry.resource, source.link_id)) or [({},)]
        yield from (Reading(entry, path, is_final, authored) for path in paths)


def _answers(response: Element, link_id: str) -> Iterator[tuple[Element, ...]]:
    """Each answer to the item, after the items and answers that it is nested in."""
    waiting: list[tuple[Element, ...]] = [(item,) for item in children(response, "item")]
    while waiting:
        path = waiting.pop()
        answers = [(*path, answer) for answer in children(path[-1], "answer")]
        waiting += ((*parent, inner) for parent in (path, *answers) for inner in children(parent[-1], "item"))
        if path[-1].get("linkId") == link_id:
            yield from answers


def _point(observation: Element) -> Moment | None:
    """`issued` is when the result was released, so it counts only where no other time is given."""
    if isinstance(events := at(observation, "effectiveTiming", "event"), list):
        moments = filter(None, (Moment.read(text(event)) for event in events))
        return max(moments, key=lambda moment: moment.order, default=None)
    return Moment.of(observation, ["effectiveDateTime"], ["effectiveInstant"], ["issued"])


def _period(observation: Element, is_status: bool, as_of: Moment) -> tuple[Moment | None, bool]:
    """The last time at which the value is known to have been true, and whether its period holds at `as_of`.

    Nobody knew of a later time than `issued`. And some systems end every open period on the day of the search, so
    that day says nothing of how fresh the value is.
    """
    start, end = (Moment.of(observation, ["effectivePeriod", side]) for side in ("start", "end"))
    issued = Moment.of(observation, ["issued"])
    if end and end.days_before(as_of)[0] > SEARCH_DAYS:
        return issued if issued and issued.precedes(end) else end, False
    if start and start.may_follow(as_of):
        return start, False
    if not is_status:
        # A measurement is of its period, however late it is released, and is not known before that has ended.
        if end and issued and not issued.precedes(end):
            return end, False
        return start or issued, True
    is_confirmed = issued and not issued.may_follow(as_of) and not (start and issued.precedes(start))
    return issued if is_confirmed else start, True
