"""Where each of a model's predictors is found in a patient's record."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from service.errors import Unusable, listed, shown, suggestion
from service.modeling.design.design import Design
from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.design.units import check_unit, convert
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Label
from service.schema import Schema

# Without the characters that have a meaning of their own in a FHIR search.
Code = Annotated[str, Field(max_length=300, pattern=r"^[^\s|,$\\\x00-\x1f]+\|[^|,$\\\x00-\x1f]+$")]
Codes = Annotated[list[Code], Field(min_length=1, max_length=200)]
Days = Annotated[int, Field(ge=0, le=50_000)]
Words = Annotated[str, Field(pattern=r"^[^\s\x00-\x1f][^\x00-\x1f]*$")]


class Age(Schema):
    """Completed years, from the Patient's `birthDate`."""

    source: Literal["age"]


class Gender(Schema):
    """The Patient's administrative gender, which need not be their sex."""

    source: Literal["gender"]
    values: dict[Literal["male", "female", "other", "unknown"], Label | None] = Field(min_length=1)
    """The model's value for each gender. Null stands for a missing one."""


class Measured(Schema):
    max_age_days: Days | None = None
    """An older value is not used."""
    unit: str | None = None
    """The UCUM unit that the model's column is in, if the model does not say. For a score, `{score}`."""
    molar_mass: float | None = Field(None, ge=0.001, le=1e9)
    """In g/mol. It lets mass and amount of substance be converted."""
    values: dict[Words, Label | None] | None = Field(None, min_length=1)
    """For a coded value: the model's value for each `system|code`, `true`, `false` or text. Null is a missing one."""


class Observation(Measured):
    """The latest Observation, or component of one, that has one of the codes."""

    source: Literal["observation"]
    codes: Codes
    """Each is `system|code`. Of values from the same time, the one with the earlier code is used."""
    panels: Codes | None = None
    """The codes of Observations that hold it as a component, for searches. Those of blood pressure are known."""
    preliminary: bool = False
    """Use preliminary results too."""


class Answer(Measured):
    """An item of the latest completed QuestionnaireResponse. A plain number is taken to be in the model's unit."""

    source: Literal["questionnaire"]
    questionnaire: str = Field(max_length=300, pattern=r"^[^\s,$\\\x00-\x1f]+$")
    """The Questionnaire's canonical URL. Without `|version`, any version matches."""
    link_id: Words


class Condition(Schema):
    """Whether the patient has a Condition with one of the codes."""

    source: Literal["condition"]
    codes: Codes
    present: Label
    """The model's value if they have."""
    absent: Label | None
    """Its value if the record shows none. Give null where a silent record proves nothing."""
    ever: bool = False
    """Count a condition that is over, too."""


Source = Age | Gender | Observation | Answer | Condition


class Binding(Schema):
    outcome_text: Words = Field(max_length=80)
    """The event as a clinician should read it, such as "Heart attack within 10 years"."""
    predictors: dict[str, Annotated[Source, Field(discriminator="source")]]
    horizon_days: Days | None = None
    """The time within which the event is predicted. FHIR reads a risk without one as a lifetime's."""
    warn_above: float | None = Field(None, gt=0, lt=1)
    """A card with a higher probability is a warning."""


@dataclass(frozen=True, eq=False)
class Bound:
    """A model version with its binding."""

    name: str
    version: int
    model: Model
    binding: Binding

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"


def unit_of(predictor: Input, source: Measured) -> str | None:
    return (predictor.unit if isinstance(predictor, Numeric) else None) or source.unit


def check_binding(binding: Binding, design: Design) -> None:
    """Refuse a binding that could not give this design its values."""
    faults = [
        f"{shown(name)} is not a predictor.{suggestion(name, design.input_names)}"
        for name in [name for name in binding.predictors if name not in design.input_names][:10]
    ]
    if lacking := [name for name in design.input_names if name not in binding.predictors]:
        faults.append(f"These predictors need a source: {listed(lacking)}.")
    for predictor in design.inputs:
        try:
            if source := binding.predictors.get(predictor.name):
                _check_source(predictor, source)
        except Unusable as error:
            faults.append(f"{shown(predictor.name)}: {error.detail}")
    if faults:
        raise Unusable("bad_binding", " ".join(faults))


def _check_source(predictor: Input, source: Source) -> None:
    if isinstance(source, Gender):
        _check_values(predictor, source.values.values())
    elif isinstance(source, Condition):
        _check_values(predictor, [source.present, source.absent])
        if predictor.read(source.present) == predictor.read(source.absent):
            raise Unusable("bad_binding", "`present` and `absent` must differ.")
    elif isinstance(source, Measured) and source.values:
        if source.unit or source.molar_mass:
            raise Unusable("bad_binding", "A coded value has no `unit` and no `molar_mass`.")
        _check_values(predictor, source.values.values())
    elif isinstance(predictor, Categorical):
        raise Unusable("bad_binding", f"It is a category, so its source needs `values` for {listed(predictor.levels)}.")
    elif isinstance(source, Age):
        if predictor.binary or predictor.unit not in (None, "a"):
            raise Unusable("bad_binding", "An age is in completed years (`a`), and the model takes something else.")
    elif unit := unit_of(predictor, source):
        check_unit(unit)
        if source.unit and convert(1, source.unit, unit) != 1:
            raise Unusable("bad_binding", f"The model takes {shown(unit)}. Leave `unit` out: values are converted.")
    elif isinstance(source, Observation):
        raise Unusable("bad_binding", "The model has no unit for it. Give its `unit`, or `values` if it is coded.")


def _check_values(predictor: Input, values: Iterable[Label | None]) -> None:
    floor, _, _, ceiling = predictor.limits
    for value in values:
        coded = predictor.read(value)
        is_binary = isinstance(predictor, Numeric) and predictor.binary
        if coded < floor or coded > ceiling or (is_binary and 0 < coded < 1):
            raise Unusable("bad_binding", f"The model does not take the value {shown(value)}.")
