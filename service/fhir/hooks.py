"""What a CDS Hooks client sends. The protocol lets it add fields, so unknown ones are ignored."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

EPOCH, LAST_YEAR = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)


class HookMessage(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel)


class PatientView(HookMessage):
    # It becomes part of a URL.
    patient_id: str = Field(max_length=256, pattern=r"^[A-Za-z0-9.-]*[A-Za-z0-9-][A-Za-z0-9.-]*$")


class FhirAuthorization(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$", repr=False)


class Hook(HookMessage):
    hook: Literal["patient-view"]
    hook_instance: str
    context: PatientView
    prefetch: dict[str, dict[str, Any] | None] | None = None
    fhir_server: str | None = None
    fhir_authorization: FhirAuthorization | None = None


class ReasonCoding(HookMessage):
    code: str | None = Field(None, max_length=200, pattern=r"^[^\x00-\x1f]*$")


class OverrideReason(HookMessage):
    """The user's comment is not kept, as it may speak of the patient."""

    reason: ReasonCoding | None = None


class CardFeedback(HookMessage):
    card: str
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: Annotated[AwareDatetime, Field(gt=EPOCH, lt=LAST_YEAR)]
    override_reason: OverrideReason | None = None


class Feedback(HookMessage):
    feedback: list[CardFeedback] = Field(max_length=1000)
