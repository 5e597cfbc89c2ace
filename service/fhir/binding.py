"""Where each of a model's inputs is found in a patient's record."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from service.fhir.codes import CodeList, expanded_codes
from service.fhir.horizons import horizon_in_days, horizon_words
from service.modeling.design.inputs import Input, Numeric
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Label
from service.schema import Schema

MOST_CODES = 20_000
# Without the characters that have a meaning of their own in a FHIR search.
Code = Annotated[str, Field(max_length=300, pattern=r"^[^\s|,$\\\x00-\x1f]+\|[^|,$\\\x00-\x1f]+$")]
Codes = Annotated[list[Code], Field(min_length=1, max_length=MOST_CODES, fail_fast=True)]
CodesOrValueSet = Annotated[
    Codes,
    BeforeValidator(
        lambda given: expanded_codes(given) if isinstance(given, dict) else given,
        json_schema_input_type=Codes | dict[str, Any],
    ),
]
Days = Annotated[int, Field(ge=0, le=50_000)]
Words = Annotated[str, Field(pattern=r"^[^\s\x00-\x1f][^\x00-\x1f]*$")]
MedicationKind = Literal["MedicationRequest", "MedicationStatement", "MedicationAdministration", "MedicationDispense"]


class AgeSource(Schema):
    """Completed years, from the Patient's `birthDate`."""

    source: Literal["age"]


class GenderSource(Schema):
    """The Patient's administrative gender, which need not be their sex."""

    source: Literal["gender"]
    values: dict[Literal["male", "female", "other", "unknown"], Label | None] = Field(min_length=1)
    """The model's value for each gender. Null stands for a missing one."""


class DateSource(Schema):
    """For an input that is a date: the Patient's `birthDate`, or the day for which the risk is asked."""

    source: Literal["date"]
    of: Literal["birth", "assessment"]


class CodedSource(Schema):
    """Resources that are found by their code."""

    codes: CodesOrValueSet
    """Each is `system|code`, and may end in `*` for all that start so. Or a ValueSet with its `expansion`."""

    @cached_property
    def code_list(self) -> CodeList:
        return CodeList(self.codes)


class ValueSource(Schema):
    """The latest of the values that were measured or answered."""

    max_age_days: Days | None = None
    """An older value is not used."""
    unit: str | None = None
    """The UCUM unit that the model's column is in, if the model does not say. For a score, `{score}`."""
    unit_aliases: dict[Words, str] | None = Field(None, max_length=50)
    """The UCUM unit that each local label or code stands for, such as `{"mmHg": "mm[Hg]"}`."""
    molar_mass: float | None = Field(None, ge=0.001, le=1e9)
    """In g/mol. It lets mass and amount of substance be converted."""
    values: dict[Words, Label | None] | None = Field(None, min_length=1)
    """For a coded value: the model's value for each `system|code`, `true`, `false` or text. Null is a missing one."""

    @cached_property
    def coded_values(self) -> tuple[CodeList, list[Label | None]]:
        """The codes among the keys of `values`, and the model's value for each."""
        coded = {key: value for key, value in (self.values or {}).items() if "|" in key}
        return CodeList(coded), list(coded.values())


class ObservationSource(ValueSource, CodedSource):
    """The latest Observation or component with one of the codes. Of several from one time, the earlier code wins."""

    source: Literal["observation"]
    panels: Codes | None = None
    """The codes of Observations that hold it as a component, for searches. Those of blood pressure are known."""
    preliminary: bool = False
    """Use preliminary results too."""


class QuestionnaireSource(ValueSource):
    """An item of the latest completed QuestionnaireResponse. A plain number is taken to be in the model's unit."""

    source: Literal["questionnaire"]
    questionnaire: str = Field(max_length=300, pattern=r"^[^\s,$\\\x00-\x1f]+$")
    """The Questionnaire's canonical URL. Without `|version`, any version matches."""
    link_id: Words


class PresenceSource(CodedSource):
    """Whether the record has an entry with one of the codes. By default it must be current."""

    present: Label
    """The model's value if it has."""
    absent: Label | None
    """Its value if the record shows none. Give null where a silent record proves nothing."""
    ever: bool = False
    """Count one that is over, too."""
    max_age_days: Days | None = None
    """Count one that is over only if it held within this many days."""
    recent_onset: bool = False
    """Count one only if it began within `max_age_days`, even if it is still current."""


class ConditionSource(PresenceSource):
    """Whether the patient has a Condition with one of the codes."""

    source: Literal["condition"]


class MedicationSource(PresenceSource):
    """Whether the patient takes a medication with one of the codes."""

    source: Literal["medication"]
    searches: list[MedicationKind] = Field(["MedicationRequest", "MedicationStatement"], min_length=1, max_length=4)
    """What a CDS hook asks the record system for. In a Bundle, all four kinds are read."""


class ProcedureSource(PresenceSource):
    """Whether the patient has had a Procedure with one of the codes: ever, or within `max_age_days`."""

    source: Literal["procedure"]


InputSource = (
    AgeSource
    | GenderSource
    | DateSource
    | ObservationSource
    | QuestionnaireSource
    | ConditionSource
    | MedicationSource
    | ProcedureSource
)


class Binding(Schema):
    outcome_text: Words = Field(max_length=80)
    """The event as a clinician should read it, such as "Heart attack within 10 years"."""
    predictors: dict[str, Annotated[InputSource, Field(discriminator="source")]]
    """A source for each of the model's `inputs`."""
    horizon_days: Days | None = None
    """The time within which the event is predicted. By default the model's. FHIR reads none as a lifetime."""
    warn_above: float | None = Field(None, gt=0, lt=1)
    """A card with a higher probability is a warning."""
    store: bool = False
    """Keep each prediction for monitoring, with the Patient's id as its subject."""


@dataclass(frozen=True, eq=False)
class BoundModel:
    """A model version with its binding."""

    name: str
    version: int
    model: Model
    binding: Binding

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def horizon_days(self) -> int | None:
        return horizon_in_days(self.model.outcome, self.binding.horizon_days)

    @cached_property
    def horizon(self) -> str:
        """Words to follow the binding's `outcome_text`: the model's horizon, unless that text has it already."""
        words = horizon_words(self.model.outcome, self.binding.horizon_days)
        return "" if words in self.binding.outcome_text.lower() else f" {words}"

    @property
    def outcome_text(self) -> str:
        return self.binding.outcome_text + self.horizon


def unit_of(model_input: Input, source: ValueSource) -> str | None:
    """The unit in which the model takes this input."""
    return (model_input.unit if isinstance(model_input, Numeric) else None) or source.unit
