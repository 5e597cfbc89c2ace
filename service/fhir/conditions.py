"""Whether a patient has a Condition at one moment."""

from service.errors import Unusable, listed
from service.fhir.binding import Condition
from service.fhir.elements import Moment, Node, codes_of, statuses
from service.fhir.findings import Finding, passed_over
from service.fhir.record import DOUBTS, Record
from service.fhir.values import Value

CURRENT = {"active", "recurrence", "relapse"}
ENDED = {"inactive", "remission", "resolved"}
SUSPECTED = {"unconfirmed", "provisional", "differential"}
UNKNOWN_STATUS = "in a status that FHIR does not define"


def find_condition(record: Record, source: Condition, as_of: Moment) -> Finding:
    """A Condition that may be the patient's, or may be current, is never read as its absence."""
    reasons, codes = list[str](), set(source.codes)
    for entry in record.all("Condition"):
        if codes.isdisjoint(codes_of(entry.resource.get("code"))):
            continue
        if not (reason := record.objection_to(entry) or _unfit(entry.resource, source, as_of)):
            return Finding(Value(source.present, "present"), entry, _onset(entry.resource))
        reasons.append(reason)
    if doubt := next((reason for reason in reasons if reason in (*DOUBTS, UNKNOWN_STATUS)), None):
        raise Unusable("bad_value", f"A Condition with its code is {doubt}, so it can be neither counted nor left out.")
    if source.absent is None:
        remarks = [f"There is no Condition with the code {listed(source.codes)}.", *passed_over(reasons)]
        return Finding(None, remarks=remarks, absent=True)
    return Finding(Value(source.absent, "not on record"), remarks=passed_over(reasons))


def _onset(condition: Node) -> Moment | None:
    return Moment.of(condition, ["onsetDateTime"], ["onsetPeriod", "start"], ["recordedDate"])


def _unfit(condition: Node, source: Condition, as_of: Moment) -> str | None:
    verification = condition.get("verificationStatus")
    if (onset := _onset(condition)) and as_of.precedes(onset):
        return f"later than {as_of.day}"
    if statuses(verification) & SUSPECTED:
        return "not confirmed"
    if not source.ever and (reason := _not_current(condition, as_of)):
        return reason
    return UNKNOWN_STATUS if verification and "confirmed" not in statuses(verification) else None


def _not_current(condition: Node, as_of: Moment) -> str | None:
    clinical = condition.get("clinicalStatus")
    if statuses(clinical) & CURRENT:
        return None
    if end := Moment.of(condition, ["abatementDateTime"], ["abatementPeriod", "end"]):
        return None if end.may_follow(as_of) else "over"
    if statuses(clinical) & ENDED or any(own for name, own in condition.items() if name.startswith("abatement")):
        return "over"
    return UNKNOWN_STATUS if clinical else None
