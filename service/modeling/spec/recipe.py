"""What the user asks for: everything that turns a table into a model."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from service.schema import Schema
from service.stats.fit.estimators import Choice
from service.tables.cells import level_key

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
ColumnName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
ReadableName = Annotated[str, Field(min_length=1, max_length=300)]
Derive = Annotated[dict[ColumnName, str], Field(max_length=200)]


class FollowUp(Schema):
    """The outcome is the status at `time`: the event, `censored`, or anything else for a competing event."""

    time: str
    """The column with each patient's time to that status."""
    horizon: Annotated[Number, Field(gt=0)]
    """The model gives the risk of the event by this time, in the column's unit."""
    censored: Label = 0


class Usage(Schema):
    """How a model meets new patients, whether it was trained or imported."""

    threshold: Threshold = 0.5
    """The label is the event when the probability is strictly above this."""
    units: dict[str, str] = Field(default_factory=dict)
    """The UCUM unit of each numeric column, such as `mmol/L`. Values sent in another unit are converted."""
    ranges: dict[str, Range] = Field(default_factory=dict)
    """The lowest and highest value that a new patient may have in each numeric column."""
    labels: dict[str, ReadableName] = Field(default_factory=dict)
    """Names for readers, by column. By default an SPSS, Stata or SAS file's own."""


class DataOptions(Schema):
    """How a dataset becomes a cohort. The order is `recode`, `derive`, `where`."""

    recode: dict[str, dict[str, Label | None]] = Field(default_factory=dict)
    """Values to replace. `null` makes one missing, and the key `""` stands for an empty cell."""
    derive: Derive = Field(default_factory=dict)
    """New columns, each an expression such as `min(sbp, 120)`. A later one may use an earlier one."""
    where: str | None = None
    """Only the rows in which this expression holds, such as `age >= 18`."""
    within: dict[str, Range] = Field(default_factory=dict)
    """Leave out the rows whose value lies outside these limits."""
    distinct: bool | None = None
    """Whether to keep only one of each set of identical rows. By default, many such rows are a question."""
    counts: str | None = None
    """The column that tells how many patients each row stands for."""
    weights: str | None = None
    """The column of sampling weights."""
    follow_up: FollowUp | None = None
    patient_id: str | None = None
    """The column that tells which rows are one patient's."""
    independent_rows: bool = False
    """Each row is another patient, although a column that looks like a patient id repeats."""
    as_is: Annotated[StrictBool | Names, _either("true, or a list of columns")] = Field(default_factory=list)
    """Columns to take as they are, with no question. `true` takes the whole dataset so."""

    @property
    def named_as_is(self) -> list[str]:
        """The columns that `as_is` lists. `true` lists none."""
        return [] if isinstance(self.as_is, bool) else self.as_is

    def takes_as_is(self, column: str | None = None) -> bool:
        return self.as_is if isinstance(self.as_is, bool) else column in self.as_is


class NewData(DataOptions):
    """Another dataset than the model's own. Here `derive` may replace the column that it is made from.

    The model's `patient_id`, `counts` and `weights` apply where the dataset has those columns. Its `where` does not.
    """

    missing: Literal["drop"] | None = None
    """Drop the rows with gaps that the model cannot fill. By default, many such rows are a question."""
    extrapolate: bool = False
    """Accept a dataset in which most values of a predictor lie past its fences."""


class Recipe(Usage, DataOptions):
    outcome: str
    """The column to predict. It must hold two values."""
    event: Label | None = None
    """The outcome's value whose probability is wanted. Needed unless that is 1, true or yes."""
    predictors: Names | None = None
    """By default, every other usable column."""
    exclude: Names = Field(default_factory=list)
    """Columns that are not to be predictors."""
    offset: str | None = None
    """A column that is added to the log-odds with a coefficient of 1."""
    categorical: Names = Field(default_factory=list)
    """Columns whose numbers are codes."""
    reference: dict[str, Label] = Field(default_factory=dict)
    """The level that the others are compared with. By default, the first in sorted order."""
    splines: dict[str, Spline] = Field(default_factory=dict)
    """Restricted cubic splines: the number of knots, or the knots themselves."""
    interactions: list[Pair] = Field(default_factory=list, max_length=10_000)
    missing: Literal["drop", "impute", "multiple"] | None = None
    """What to do with gaps in the predictors. By default a few incomplete rows are dropped, and many are a question."""
    imputations: int | None = Field(None, ge=2, le=200)
    """The number of completed datasets under `missing: "multiple"`. By default, 20."""
    estimator: Choice = "auto"
    """`auto` is maximum likelihood where that exists, else Firth."""
    penalty: float | None = Field(None, ge=1e-6, le=1e12)
    """Of ridge or the lasso, on standardised terms. By default it is tuned on held-out log loss."""
    select: Literal["backward"] | None = None
    """Drop predictors while that lowers AIC."""
    keep: Names = Field(default_factory=list)
    """Predictors that selection and the lasso never drop."""
    solver: Literal["iwls", "gradient", "nelder-mead"] = "iwls"
    start: dict[str, Number] | None = None
    """The solver's first coefficients, by term. Those left out start at zero."""
    step: float | None = Field(None, gt=0, le=1e12)
    """α in β ← β + α∇ℓ. By default gradient ascent takes steps that always converge."""
    tolerance: float | None = Field(None, ge=1e-8, le=0.1)
    """Gradient ascent and Nelder–Mead stop within this many standard errors of the maximum. By default, 1e-5."""

    @property
    def imputes(self) -> bool:
        return self.missing in ("impute", "multiple")

    @property
    def singled_out(self) -> set[str]:
        """The columns that some option takes for granted as predictors."""
        return {*self.splines, *self.keep, *(name for pair in self.interactions for name in pair)}

    @property
    def chooses_solver(self) -> bool:
        return self.solver != "iwls" or self.start is not None

    def with_offset(self, predictors: list[str]) -> list[str]:
        """The columns that the log-odds need."""
        return predictors if self.offset is None else [*predictors, self.offset]


def keyed(replacements: Mapping[str, Label | None] | None) -> dict[str, Label | None]:
    """One column's `recode`, under keys that are equal for every spelling of a value."""
    return {level_key(old): new for old, new in (replacements or {}).items()}
