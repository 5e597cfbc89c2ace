"""Riley's criteria, for a study that is planned and for a model that has been fitted."""

from math import ceil
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from service.modeling.data.cohort import Cohort
from service.modeling.fit.inference import chi2_p_value
from service.modeling.spec.model import SampleSize
from service.modeling.spec.notices import Notice
from service.schema import Schema
from service.stats.fit.likelihood import Sample
from service.stats.metrics.sample_size import (
    TARGET_SHRINKAGE,
    adjusted_r2,
    default_r2,
    expected_shrinkage,
    largest_r2,
    r2_from_auc,
    required_patients,
)

SIGNAL_LEVEL = 0.05
"""A fit shows signal if chance would give its χ² less often than this."""


class StudyPlan(Schema):
    """Without `r2` or `auc`, the model is taken to reach 15% of the largest possible R²."""

    parameters: int = Field(ge=1, le=100_000, strict=True)
    """The candidate terms, without the intercept. A spline or a categorical predictor has several."""
    prevalence: float = Field(ge=1e-6, le=1 - 1e-6, strict=True)
    """The share of patients who will have the event."""
    r2: float | None = Field(None, ge=1e-6, lt=1, strict=True)
    """The Cox–Snell R² that the model is expected to reach in new patients."""
    auc: float | None = Field(None, ge=0.501, le=0.999, strict=True)
    """Or its expected AUC."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.r2 is not None and self.auc is not None:
            raise ValueError("give `r2` or `auc`, not both")
        largest = largest_r2(self.prevalence)
        if self.r2 is not None and self.r2 > largest:
            raise ValueError(
                f"`r2` is Cox and Snell's, which is at most {largest:.3g} at this prevalence. "
                "Multiply Nagelkerke's R² by that"
            )
        return self


class PlannedSampleSize(Schema):
    required: int
    """The patients needed to meet all three criteria."""
    for_shrinkage: int
    for_optimism: int
    for_overall_risk: int
    events: int
    """Those of `required` who are expected to have the event."""
    events_per_parameter: float
    """Of the rarer class."""
    r2: float
    """The Cox–Snell R² that the criteria assume."""
    largest_r2: float


def planned_sample_size(plan: StudyPlan) -> PlannedSampleSize:
    rate = plan.prevalence
    r2 = plan.r2 or (default_r2(rate) if plan.auc is None else r2_from_auc(plan.auc, rate))
    needed = required_patients(plan.parameters, r2, rate)
    return PlannedSampleSize(
        required=needed.patients,
        for_shrinkage=needed.shrinkage,
        for_optimism=needed.optimism,
        for_overall_risk=needed.overall_risk,
        events=ceil(needed.patients * rate),
        events_per_parameter=needed.patients * min(rate, 1 - rate) / plan.parameters,
        r2=r2,
        largest_r2=largest_r2(rate),
    )


def sample_size(candidates: Cohort, chi2: float) -> SampleSize:
    """Several rows of one patient count as one patient, and weighted patients as their effective number."""
    sample, n_parameters = candidates.sample, candidates.design.width - 1
    rate = sample.mean(sample.y)
    n_patients, n_effective = _count_patients(sample)
    chi2 *= sample.n_effective / sample.total_weight
    p_value = chi2_p_value(chi2, n_parameters)
    has_signal = p_value is not None and p_value < SIGNAL_LEVEL
    r2 = adjusted_r2(chi2, n_parameters, sample.n_effective) if has_signal else default_r2(rate)
    shrinkage = expected_shrinkage(chi2, n_parameters) if n_parameters else None
    needed = required_patients(n_parameters, r2, rate)
    return SampleSize(
        sufficient=n_effective >= needed.patients and (shrinkage is None or shrinkage >= TARGET_SHRINKAGE),
        has_signal=has_signal,
        expected_shrinkage=shrinkage,
        n_patients=n_patients,
        n_effective=None if sample.weights is None else n_effective,
        required=needed.patients,
        for_shrinkage=needed.shrinkage,
        for_optimism=needed.optimism,
        for_overall_risk=needed.overall_risk,
        n_parameters=n_parameters,
        events_per_parameter=n_effective * min(rate, 1 - rate) / n_parameters if n_parameters else None,
        r2=r2,
    )


def sample_size_notices(size: SampleSize) -> list[Notice]:
    if size.sufficient:
        return []
    count = f"there are {size.n_patients}"
    if size.n_effective is not None:
        count = f"the weighted {size.n_patients} count as {size.n_effective:.0f}"
    detail = f"Riley's criteria ask for {size.required} patients, and {count}: risks are uncertain."
    if size.n_parameters and not size.has_signal:
        detail = (
            f"The fit shows no signal: {size.n_parameters} terms of pure noise could fit as well, so its risks may say "
            f"nothing. A model of modest strength would need {size.required} patients, and {count}."
        )
    elif (size.n_effective or size.n_patients) >= size.required:
        detail = f"The expected shrinkage is {size.expected_shrinkage:.3f}, below 0.9: risks are too extreme."
    return [Notice(code="small_sample", detail=detail)]


def _count_patients(sample: Sample) -> tuple[int, float]:
    """Their number, and their effective number, in which each has the mean weight of their rows."""
    if sample.patients is None:
        return len(sample.y), sample.n_effective
    patients = np.unique(sample.patients, return_inverse=True)[1]
    weights = np.bincount(patients, sample.weights) / np.bincount(patients)
    return len(weights), float(weights.sum() ** 2 / (weights @ weights))
