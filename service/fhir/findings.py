"""What a patient's record says about one of a model's inputs."""

from dataclasses import dataclass, field

from service.fhir.bundles import Entry
from service.fhir.moments import Moment
from service.modeling.spec.recipe import Label


@dataclass(frozen=True)
class InputValue:
    """`cell` is what /predict would be sent. `words` is for a reader."""

    cell: Label
    words: str


@dataclass(frozen=True)
class Finding:
    """Without a `value`, `remarks` say why. Only what is `absent` from the record may be imputed."""

    value: InputValue | None
    entry: Entry | None = None
    moment: Moment | None = None
    remarks: list[str] = field(default_factory=list)
    absent: bool = False


def passed_over(reasons: list[str]) -> list[str]:
    """The remark that tells a reader why some entries were not used."""
    return [f"Entries were passed over as {', or '.join(dict.fromkeys(reasons))}."] if reasons else []
