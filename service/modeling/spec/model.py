"""A model as it is stored: one versioned JSON document."""

from functools import cached_property
from math import isfinite
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from service.modeling.design.design import Design
from service.modeling.spec.notices import Notice
from service.modeling.spec.options import roles_of
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import Label, NewData, Recipe
from service.schema import Schema
from service.stats.arrays import Floats
from service.stats.fit.estimators import EstimatorName

IntervalMethod = Literal["wald", "robust", "profile", "posterior", "pooled"]
Refit = Literal["intercept", "intercept_slope"]
ExclusionReason = Literal[
    "identifier", "date", "free text", "too many levels", "empty", "constant", "linear combination of earlier columns"
]
LeavingReason = Literal["copy", "where", "within", "zero_weight", "unknown_outcome", "missing", "censored"]


class Coefficient(Schema):
    term: str
    estimate: float
    std_error: float | None = None
    z: float | None = None
    p_value: float | None = None
    lower: float | None = None
    upper: float | None = None
    odds_ratio: float | None = None
    odds_ratio_lower: float | None = None
    odds_ratio_upper: float | None = None
    interval_method: IntervalMethod | None = None


class FitStatistics(Schema):
    log_likelihood: float
    deviance: float
    null_deviance: float
    df_residual: int | float
    aic: float
    bic: float
    chi2: float
    """Against the constant model."""
    chi2_p_value: float | None
    iterations: int


class SampleSize(Schema):
    """Riley's criteria: the patients needed for each, and whether the sample meets all three."""

    sufficient: bool
    """Never true when `expected_shrinkage` is below 0.9."""
    has_signal: bool | None = None
    """Whether the fit is better than noise would give. If not, `r2` is 15% of the largest possible."""
    expected_shrinkage: float | None = None
    """1 − `n_parameters`/χ²: the calibration slope to expect in new patients, before any penalty."""
    n_patients: int
    n_effective: float | None = None
    """With weights, the number of unweighted patients that they are worth. The criteria use this."""
    required: int
    for_shrinkage: int
    for_optimism: int
    for_overall_risk: int
    n_parameters: int
    """All the candidate terms, those that selection dropped included."""
    events_per_parameter: float | None
    """Of the rarer class."""
    r2: float
    """The Cox–Snell R² that the criteria assume."""


class Exclusion(Schema):
    column: str
    reason: ExclusionReason


class Flow(Schema):
    """From the file to the cohort. Under `counts` these are numbers of patients."""

    n_file: int
    left_out: dict[LeavingReason, int]
    """In the order in which the rows left. `censored` are those lost before the horizon; others stand in for them."""

    @property
    def n_dropped(self) -> int:
        """The rows that left for a gap, in the outcome or a predictor."""
        return self.left_out.get("unknown_outcome", 0) + self.left_out.get("missing", 0)


class SelectionStep(Schema):
    removed: str
    df: int
    chi2: float
    aic: float
    """After the removal."""


class Recalibration(Schema):
    """New log-odds = intercept + slope × old log-odds."""

    of: str
    method: Refit
    patient_id: str | None
    data: NewData
    """How the dataset became the cohort."""
    intercept: float
    slope: float
    before: dict[str, float | None]
    after: dict[str, float | None]
    """Cross-validated, so each row is judged by a recalibration that has not seen it."""
    helped: bool
    """Whether the log loss fell."""


class Summary(Schema):
    """What is known about a model beyond its equation. What an imported or recalibrated one cannot have is null."""

    origin: Literal["trained", "imported", "recalibrated"]
    outcome: str
    event: Label
    threshold: float
    labels: dict[str, str] = Field(default_factory=dict)
    predictors: list[str]
    coefficients: list[Coefficient]
    estimator: EstimatorName | None = None
    solver: str | None = None
    penalty: float | None = None
    interval_method: IntervalMethod | None = None
    imputations: int | None = None
    """How many imputed samples were pooled. Null unless `missing` is multiple and some values were missing."""
    excluded: list[Exclusion] = Field(default_factory=list)
    n_rows: int | None = None
    n_events: int | None = None
    n_dropped: int | None = None
    flow: Flow | None = None
    n_missing: dict[str, int] = Field(default_factory=dict)
    """By column: the gaps whose rows were dropped or imputed."""
    fit: FitStatistics | None = None
    sample_size: SampleSize | None = None
    selection: list[SelectionStep] | None = None
    recalibration: Recalibration | None = None
    revision_of: str | None = None
    """The version whose fit this one shares."""
    recipe: Recipe | None = None
    warnings: list[Notice] = Field(default_factory=list)


class Trace(Schema):
    """The solver's objective at its start and after its iterations, thinned to about 500 points."""

    iteration: list[int]
    log_likelihood: list[float]


class Model(Schema):
    """Log-odds are `estimates` · (terms − `centre`), plus any offset. Centring keeps a large mean from costing digits.

    Every class that this one holds is part of the stored format: see `document.py` before changing one.
    """

    format: Literal[2] = 2
    summary: Summary
    outcome: Outcome
    design: Design
    candidates: Design | None = None
    """The design before selection."""
    centre: list[float] | None = None
    """The average patient's terms, with 0 for the intercept. An imported equation has none."""
    mean_offset: float = 0
    """The average patient's."""
    estimates: list[float]
    covariance: list[list[float]] | None = None
    """Of `estimates`."""
    trace: Trace | None = None
    recalibrated_by: tuple[float, PositiveFloat] = (0, 1)
    """The intercept and slope that carry the log-odds of the model that was first fitted to this one's."""

    @cached_property
    def beta(self) -> Floats:
        return np.array(self.estimates)

    @cached_property
    def spread(self) -> Floats | None:
        return None if self.covariance is None else np.array(self.covariance)

    @cached_property
    def _centre(self) -> Floats:
        return np.array(self.centre or [0.0] * len(self.estimates))[:, None]

    @property
    def columns(self) -> list[str]:
        """Every column that the model speaks of."""
        design, recipe = self.candidates or self.design, self.summary.recipe
        time = [self.outcome.follow_up.time] if self.outcome.follow_up else []
        roles = roles_of(recipe).values() if recipe else ()
        return list(dict.fromkeys([self.outcome.column, *design.input_names, *design.trees, *time, *roles]))

    def threshold(self, given: float | None) -> float:
        """A request's threshold, or else the model's own."""
        return self.summary.threshold if given is None else given

    def centred_terms(self, values: Floats) -> Floats:
        """(terms, n), for coded values (inputs, n) without gaps."""
        terms = self.design.encode(values)
        terms -= self._centre
        return terms

    def logits(self, values: Floats) -> Floats:
        """(n,), for coded values (inputs, n) without gaps."""
        logits, offset = self.beta @ self.centred_terms(values), self.design.offset_of(values)
        return logits if offset is None else logits + offset

    def label(self, column: str) -> str:
        """The column's name for readers."""
        return self.summary.labels.get(column, column)


def finite(value: float) -> float | None:
    return float(value) if isfinite(value) else None
