"""What a patient's record says about one predictor."""

from dataclasses import dataclass, field

from service.fhir.bundles import Entry
from service.fhir.elements import Moment
from service.fhir.values import Value


@dataclass(frozen=True)
class Finding:
    """Without a `value`, `remarks` say why. Only what is `absent` from the record may be imputed."""

    value: Value | None
    entry: Entry | None = None
    moment: Moment | None = None
    remarks: list[str] = field(default_factory=list)
    absent: bool = False


def passed_over(reasons: list[str]) -> list[str]:
    return [f"Entries were passed over as {', or '.join(dict.fromkeys(reasons))}."] if reasons else []
