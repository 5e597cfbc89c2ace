"""The latest usable value among a patient's Observations or answers."""

from math import isclose

from service.errors import Unusable, listed, shown
from service.fhir.binding import ObservationSource, QuestionnaireSource, ValueSource
from service.fhir.elements import text
from service.fhir.findings import Finding, InputValue, passed_over
from service.fhir.moments import Moment
from service.fhir.readings import Reading, answered, observed
from service.fhir.record import DOUBTS, PatientRecord
from service.fhir.values import value_of

UNDATED = "undated"
MOST_UNITS = 10
"""Among values of one time. Each new unit takes a millisecond to parse."""
ROUNDING = 0.01
"""One result, reported in two units, may differ by this share."""


def find_latest(
    record: PatientRecord, source: ObservationSource | QuestionnaireSource, unit: str | None, as_of: Moment
) -> Finding:
    """A value that is there but cannot be read is a refusal: an older one in its place would mislead."""
    is_observed = isinstance(source, ObservationSource)
    gaps = record.gaps("Observation" if is_observed else "QuestionnaireResponse")
    if gaps and gaps[0].refusal:
        raise gaps[0].refusal
    usable, reasons = list[tuple[Reading, InputValue | Unusable]](), list[str]()
    units = set[str]()
    for reading in sorted(_readings(record, source, as_of), key=lambda own: own.order, reverse=True):
        if usable and reading.yields_to(usable[0][0]):
            continue
        if reason := _objection(record, reading, as_of) or _staleness(reading, source, as_of):
            reasons.append(reason)
        elif len(units := units | {text(reading.parts[-1], "valueQuantity", "code")}) > MOST_UNITS:
            raise Unusable("bad_value", f"The latest values come in more than {MOST_UNITS} units.")
        elif not (value := _read(reading, source, unit)):
            reasons.append("without a value")
        else:
            usable.insert(0 if usable and usable[0][0].yields_to(reading) else len(usable), (reading, value))
    remarks = passed_over(reasons) + [f"{gap.reason}, which may hide a later value." for gap in gaps[:1]]
    if not usable:
        is_absent = {*DOUBTS, UNDATED}.isdisjoint(reasons)
        return Finding(None, remarks=[f"There is no usable {_wanted(source)}.", *remarks], absent=is_absent)
    chosen, value = _agreed([pair for pair in usable if not pair[0].yields_to(usable[0][0])])
    return Finding(value, chosen.entry, chosen.moment, remarks)


def latest_reading(
    record: PatientRecord, source: ObservationSource | QuestionnaireSource, as_of: Moment
) -> Reading | None:
    """The latest one that has a value, readable or not. Nothing older than it can change the finding."""
    fit = [own for own in _readings(record, source, as_of) if not _objection(record, own, as_of)]
    newest_first = sorted(fit, key=lambda own: own.order, reverse=True)
    return next((own for own in newest_first if _read(own, source, None)), None)


def _readings(record: PatientRecord, source: ObservationSource | QuestionnaireSource, as_of: Moment) -> list[Reading]:
    """Less the periods that have ended, if one still holds.

    That is for a status such as smoking. A measurement's period is that of its sample, and there the newer one wins.
    """
    if isinstance(source, QuestionnaireSource):
        return list(answered(record, source))
    readings = list(observed(record, source, as_of))
    holding = [own for own in readings if own.period_holds and not _objection(record, own, as_of)]
    if not holding:
        return readings
    newest = max(holding, key=lambda own: own.order)
    return [own for own in readings if own.period_holds is not False or not _is_superseded(own, newest, source)]


def _is_superseded(ended: Reading, holding: Reading, source: ValueSource) -> bool:
    start = Moment.of(ended.entry.resource, ["effectivePeriod", "start"])
    return bool(source.values or (start and holding.moment and start.precedes(holding.moment)))


def _wanted(source: ObservationSource | QuestionnaireSource) -> str:
    if isinstance(source, ObservationSource):
        return f"Observation with the code {listed(source.codes)}"
    return f"answer to the item {shown(source.link_id)}"


def _objection(record: PatientRecord, reading: Reading, as_of: Moment) -> str | None:
    if objection := record.objection_to(reading.entry, *reading.parts):
        return objection
    if not reading.is_final:
        return "not final"
    if reading.moment is None:
        return UNDATED
    return f"later than {as_of.day}" if reading.moment.may_follow(as_of) else None


def _staleness(reading: Reading, source: ValueSource, as_of: Moment) -> str | None:
    if source.max_age_days is None or reading.moment is None:
        return None
    _, most_days = reading.moment.days_before(as_of)
    return f"older than {source.max_age_days} days" if most_days > source.max_age_days else None


def _read(reading: Reading, source: ValueSource, unit: str | None) -> InputValue | Unusable | None:
    try:
        return value_of(reading.parts[-1], source, unit)
    except Unusable as error:
        return error


def _agreed(latest: list[tuple[Reading, InputValue | Unusable]]) -> tuple[Reading, InputValue]:
    """The same one in whatever order they were sent."""
    values = []
    for reading, value in latest:
        if isinstance(value, Unusable):
            raise value
        values.append((reading, value))
    chosen, value = min(values, key=lambda pair: str(pair[1].cell))
    if not all(_agree(value, other) for _, other in values):
        raise Unusable("bad_value", "The latest values disagree, and their times do not tell which is the later.")
    return chosen, value


def _agree(one: InputValue, other: InputValue) -> bool:
    if isinstance(one.cell, str) or isinstance(other.cell, str):
        return one.cell == other.cell
    return isclose(one.cell, other.cell, rel_tol=ROUNDING)
