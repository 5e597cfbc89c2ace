"""A model as it is stored: one versioned JSON document."""

from functools import cached_property
from math import isfinite
from typing import Literal

import numpy as np
from pydantic import Field

from service.modeling.data.screening import Reason
from service.modeling.design.design import Design
from service.modeling.spec.notices import Notice
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import Label, Recipe
from service.schema import Schema
from service.stats.arrays import Floats
from service.stats.fit.estimators import EstimatorName

IntervalMethod = Literal["wald", "robust", "profile", "posterior"]
Refit = Literal["intercept", "intercept_slope"]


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
    reason: Reason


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
    intercept: float
    slope: float
    before: dict[str, float | None]
    after: dict[str, float | None]
    """Cross-validated, so each row is judged by a recalibration that has not seen it."""
    helped: bool
    """Whether the log loss fell."""


class Summary(Schema):
    """What a user reads about a model. What an imported or recalibrated one cannot have is null."""

    origin: Literal["trained", "imported", "recalibrated"]
    outcome: str
    event: Label
    threshold: float
    predictors: list[str]
    coefficients: list[Coefficient]
    estimator: EstimatorName | None = None
    solver: str | None = None
    penalty: float | None = None
    interval_method: IntervalMethod | None = None
    excluded: list[Exclusion] = Field(default_factory=list)
    n_rows: int | None = None
    n_events: int | None = None
    n_dropped: int | None = None
    n_missing: dict[str, int] = Field(default_factory=dict)
    """By column: the gaps whose rows were dropped or imputed."""
    fit: FitStatistics | None = None
    sample_size: SampleSize | None = None
    selection: list[SelectionStep] | None = None
    recalibration: Recalibration | None = None
    recipe: Recipe | None = None
    warnings: list[Notice] = Field(default_factory=list)


class Trace(Schema):
    """The solver's objective at its start and after its iterations, thinned to about 500 points."""

    iteration: list[int]
    log_likelihood: list[float]


class Model(Schema):
    """The log-odds are `weights` · (terms − `centre`), which keeps a large mean from costing digits."""

    format: Literal[1] = 1
    summary: Summary
    outcome: Outcome
    design: Design
    candidates: Design | None = None
    """The design before selection."""
    centre: list[float] | None = None
    """The average patient's terms, with 0 for the intercept. An imported equation has none."""
    weights: list[float]
    covariance: list[list[float]] | None = None
    """Of `weights`."""
    trace: Trace | None = None

    @cached_property
    def beta(self) -> Floats:
        return np.array(self.weights)

    @cached_property
    def spread(self) -> Floats | None:
        return None if self.covariance is None else np.array(self.covariance)

    @cached_property
    def _centre(self) -> Floats:
        return np.array(self.centre or [0.0] * len(self.weights))[:, None]

    def threshold(self, given: float | None) -> float:
        """A request's threshold, or else the model's own."""
        return self.summary.threshold if given is None else given

    def centred_terms(self, values: Floats) -> Floats:
        """(terms, n), for coded values (predictors, n) without gaps."""
        terms = self.design.encode(values)
        terms -= self._centre
        return terms


def finite(value: float) -> float | None:
    return float(value) if isfinite(value) else None
