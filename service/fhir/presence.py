"""Whether a condition, medication or procedure is present, absent or in doubt at one moment."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NoReturn

from service.errors import Unusable, listed, shown
from service.fhir.binding import PresenceSource, ProcedureSource
from service.fhir.bundles import Entry
from service.fhir.codes import codes_of, is_standard, system_of
from service.fhir.elements import is_masked
from service.fhir.episodes import Episode, EpisodeState, concepts_of, episode_of, kinds_of
from service.fhir.findings import Finding, InputValue, passed_over
from service.fhir.gaps import gaps_in_labels
from service.fhir.moments import Moment
from service.fhir.record import DOUBTS, PatientRecord

VISIT_DAYS = 1
"""A diagnosis without a status is current on the day of its visit, which another time zone may call yesterday."""


@dataclass(frozen=True)
class EntryVerdict:
    """Whether an entry would count if it had a listed code. `reason` completes "The entry is …"."""

    counts: Literal["yes", "no", "perhaps"]
    reason: str = ""


COUNTS = EntryVerdict("yes")


def find_presence(record: PatientRecord, source: PresenceSource, as_of: Moment) -> Finding:
    """A match counts even in a partial record. Absence needs a record that could have shown one."""
    matches, others = list[tuple[Entry, EntryVerdict]](), list[Entry]()
    for entry in (entry for kind in kinds_of(source) for entry in record.all(kind)):
        if source.code_list.holds_any(_codes(concepts_of(entry, record) or [])):
            matches.append((entry, _judge(record, entry, source, as_of)))
        else:
            others.append(entry)
    if counted := [(entry, episode_of(entry).start) for entry, verdict in matches if verdict is COUNTS]:
        entry, start = max(counted, key=lambda pair: (pair[1] is not None, pair[1] and pair[1].order))
        return Finding(InputValue(source.present, "present"), entry, start)
    for gap in record.gaps(*kinds_of(source)):
        raise gap.refusal or _doubt(f"{gap.reason}, so it cannot show that there is no such {_noun(source)}.")
    for entry, verdict in matches:
        if verdict.counts == "perhaps":
            raise _doubt(
                f"A {entry.kind} with its code is {verdict.reason}, so it can be neither counted nor left out."
            )
    could_count = [entry for entry in others if _judge(record, entry, source, as_of).counts != "no"]
    remarks = passed_over([verdict.reason for _, verdict in matches]) + _check_legible(record, could_count, source)
    if source.absent is None:
        remark = f"There is no {_noun(source)} with the code {listed(source.codes)}."
        return Finding(None, remarks=[remark, *remarks], absent=True)
    return Finding(InputValue(source.absent, "not on record"), remarks=remarks)


def _noun(source: PresenceSource) -> str:
    kinds = kinds_of(source)
    return kinds[0] if len(kinds) == 1 else "medication"


def _judge(record: PatientRecord, entry: Entry, source: PresenceSource, as_of: Moment) -> EntryVerdict:
    if objection := record.objection_to(entry):
        return EntryVerdict("perhaps" if objection in DOUBTS else "no", objection)
    episode = episode_of(entry)
    if episode.start and as_of.precedes(episode.start):
        return EntryVerdict("no", f"later than {as_of.day}")
    if episode.state is EpisodeState.NOT_ESTABLISHED:
        return EntryVerdict("no", "not confirmed" if entry.kind == "Condition" else "not carried out")
    if source.max_age_days is not None:
        verdict = _within(episode, source.max_age_days, source.recent_onset, as_of)
    else:
        verdict = COUNTS if source.ever or isinstance(source, ProcedureSource) else _current(episode, as_of)
    if episode.state is EpisodeState.UNKNOWN and verdict.counts != "no":
        return EntryVerdict("perhaps", "in a status that does not say whether it is so")
    return verdict


def _current(episode: Episode, as_of: Moment) -> EntryVerdict:
    """Whether it holds at `as_of`."""
    if episode.end and episode.end.may_follow(as_of):
        if not episode.is_end_planned:
            return COUNTS
        if episode.state is EpisodeState.ENDED and as_of.last >= date.today():
            return EntryVerdict("no", "over")
        return EntryVerdict("perhaps", f"no longer active, though it was to run until {episode.end.day}")
    if episode.state is EpisodeState.CURRENT:
        if episode.end and episode.end.precedes(as_of):
            return EntryVerdict("perhaps", f"active, though it was to end on {episode.end.day}")
        return COUNTS
    if episode.end or episode.state is EpisodeState.ENDED:
        return EntryVerdict("no", "over")
    start = None if episode.is_start_in_words else episode.start
    if start and start.days_before(as_of)[1] <= VISIT_DAYS:
        return COUNTS
    dated = f"from {start.day}" if start else "undated"
    return EntryVerdict("perhaps", f"{dated} and not said to be current (`ever` or `max_age_days` would settle it)")


def _within(episode: Episode, days: int, recent_onset: bool, as_of: Moment) -> EntryVerdict:
    """Whether it held at some time in the last `days`, or with `recent_onset` whether it began then."""
    if not recent_onset and _current(episode, as_of) is COUNTS:
        return COUNTS
    has_halted_early = episode.is_end_planned and episode.end and episode.end.may_follow(as_of)
    latest = episode.start if recent_onset or has_halted_early else episode.end or episode.start
    if latest is None:
        return EntryVerdict("perhaps", "undated")
    fewest, most = latest.days_before(as_of)
    if fewest <= days and episode.is_start_in_words and latest is episode.start:
        return EntryVerdict("perhaps", "newly recorded, and dated only by an age or a text")
    if most <= days:
        return COUNTS
    if fewest <= days:
        return EntryVerdict("perhaps", f"dated only {shown(latest.day)}")
    if has_halted_early and not recent_onset:
        return EntryVerdict("perhaps", "no longer active, and does not say since when")
    is_open = episode.state is EpisodeState.UNSTATED and not (recent_onset or episode.end)
    if is_open and episode.recorded and 0 <= episode.recorded.days_before(as_of)[0] <= days:
        return EntryVerdict("perhaps", f"newly recorded, with an onset in {latest.first.year} and no status")
    return EntryVerdict("no", f"older than {days} days")


def _check_legible(record: PatientRecord, entries: list[Entry], source: PresenceSource) -> list[str]:
    """Refuse where one of these entries may be a match that the binding cannot recognise. Gives remarks otherwise.

    Many records have a few entries in free text or local codes. Those pass, with a remark, beside legible ones.
    """
    n_illegible = 0
    for entry in entries:
        concepts = concepts_of(entry, record)
        if concepts is None:
            _refuse_illegible(entry, "refers to a Medication that was not sent")
        systems = {system_of(code) for code in _codes(concepts)}
        is_legible = not systems.isdisjoint(source.code_list.systems)
        if gaps_in_labels(entry.resource, entry.kind) or (not is_legible and any(map(is_masked, concepts))):
            _refuse_illegible(entry, "is withheld in whole or in part")
        if not is_legible and (unlisted := sorted(filter(is_standard, systems))):
            _refuse_illegible(entry, f"is coded only in {listed(unlisted)}, of which the binding lists no code")
        n_illegible += not is_legible
    if n_illegible and n_illegible == len(entries):
        _refuse_illegible(entries[0], "has no code in the binding's systems, like all the others")
    return passed_over(["without a code in the binding's systems"] if n_illegible else [])


def _refuse_illegible(entry: Entry, fault: str) -> NoReturn:
    raise _doubt(f"A {entry.kind} {fault}, so the record cannot show that it is absent.")


def _codes(concepts: list[object]) -> list[str]:
    return [code for concept in concepts for code in codes_of(concept)]


def _doubt(detail: str) -> Unusable:
    return Unusable("bad_value", detail)
