"""What the user asks for: everything that turns a table into a model."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from service.schema import Schema
from service.stats.fit.estimators import Choice

LARGEST = 1e30
"""No measurement is larger, and below it no square or cube overflows."""


def _increasing(values: list[float]) -> list[float]:
    if any(later - earlier < 1 / LARGEST for earlier, later in pairwise(values)):
        raise ValueError("each value must be larger than the one before it")
    return values


def _either(wanted: str) -> WrapValidator:
    """One message for a union, in place of one for each member."""

    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError as error:
            raise ValueError(f"give {wanted}") from error

    return WrapValidator(validate)


Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST, strict=True)]
Label = Annotated[
    StrictBool | Annotated[StrictInt, Field(gt=-(2**53), lt=2**53)] | Number | StrictStr, _either("a number or a text")
]
Threshold = Annotated[float, Field(ge=0, le=1, strict=True)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Range = Annotated[list[Number], Field(min_length=2, max_length=2), AfterValidator(_increasing)]
Knots = Annotated[list[Number], Field(min_length=3, max_length=20), AfterValidator(_increasing)]
Spline = Annotated[
    Annotated[StrictInt, Field(ge=3, le=7)] | Knots, _either("a count from 3 to 7, or 3 to 20 increasing knots")
]
Pair = Annotated[tuple[str, str], _either('two columns, such as ["age", "sex"]')]
Names = Annotated[list[str], Field(max_length=10_000)]


class Usage(Schema):
    """How a model meets new patients, whether it was trained or imported."""

    threshold: Threshold = 0.5
    """The label is the event when the probability is strictly above this."""
    units: dict[str, str] = Field(default_factory=dict)
    """The UCUM unit of each numeric column, such as `mmol/L`. Values sent in another unit are converted."""
    ranges: dict[str, Range] = Field(default_factory=dict)
    """The lowest and highest value that a new patient may have in each numeric column."""


class Recipe(Usage):
    outcome: str
    """The column to predict. It must hold two values."""
    event: Label | None = None
    """The outcome's value whose probability is wanted. Needed unless that is 1, true or yes."""
    predictors: Names | None = None
    """By default, every other usable column."""
    categorical: Names = Field(default_factory=list)
    """Columns whose numbers are codes."""
    reference: dict[str, Label] = Field(default_factory=dict)
    """The level that the others are compared with. By default, the first in sorted order."""
    recode: dict[str, dict[str, Label | None]] = Field(default_factory=dict)
    """Values to replace, in training and in prediction alike. `null` makes one missing."""
    splines: dict[str, Spline] = Field(default_factory=dict)
    """Restricted cubic splines: the number of knots, or the knots themselves."""
    interactions: list[Pair] = Field(default_factory=list, max_length=10_000)
    missing: Literal["drop", "impute"] = "drop"
    patient_id: str | None = None
    """The column that tells which rows are one patient's."""
    independent_rows: bool = False
    """Each row is another patient, although a column that looks like a patient id repeats."""
    estimator: Choice = "auto"
    """`auto` is maximum likelihood where that exists, else Firth."""
    penalty: float | None = Field(None, ge=1e-6, le=1e12)
    """Ridge's λ, on standardised terms. By default it is tuned on leave-one-out log loss."""
    select: Literal["backward"] | None = None
    """Drop predictors while that lowers AIC."""
    solver: Literal["iwls", "gradient", "nelder-mead"] = "iwls"
    start: dict[str, Number] | None = None
    """The solver's first coefficients, by term. Those left out start at zero."""
    step: float | None = Field(None, gt=0, le=1e12)
    """α in β ← β + α∇ℓ. By default gradient ascent takes steps that always converge."""
    tolerance: float | None = Field(None, ge=1e-8, le=0.1)
    """Gradient ascent and Nelder–Mead stop within this many standard errors of the maximum. By default, 1e-5."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        by_hand = self.solver != "iwls" or self.start is not None
        conflicts = {
            '`penalty` needs `estimator: "ridge"`': self.penalty is not None and self.estimator != "ridge",
            '`step` needs `solver: "gradient"`': self.step is not None and self.solver != "gradient",
            "`tolerance` is for the solvers gradient and nelder-mead": self.tolerance and self.solver == "iwls",
            "`solver` and `start` are for maximum likelihood": by_hand and self.estimator in ("firth", "ridge"),
            "give `patient_id` or `independent_rows`, not both": self.patient_id is not None and self.independent_rows,
            "`patient_id` cannot be the outcome": self.patient_id == self.outcome,
        }
        for message, conflict in conflicts.items():
            if conflict:
                raise ValueError(message)
        return self
