"""A model version as callers read it. This can change without touching what is stored."""

from datetime import datetime
from typing import Literal

from service.modeling.design.inputs import Input
from service.modeling.spec.model import (
    Coefficient,
    Exclusion,
    FitStatistics,
    Flow,
    IntervalMethod,
    Recalibration,
    SampleSize,
    SelectionStep,
)
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import Label, Recipe
from service.schema import Schema
from service.stats.fit.estimators import EstimatorName
from service.store.models import Version


class ModelRead(Schema):
    """What an imported or recalibrated model cannot have is null."""

    id: str
    name: str
    version: int
    live: bool
    created_at: datetime
    dataset: str | None
    dataset_sha256: str | None
    origin: Literal["trained", "imported", "recalibrated"]
    revision_of: str | None
    """The version whose fit this one shares."""
    outcome: str
    event: Label
    horizon: float | None
    """The model gives the risk of the event by this time, in `time_unit` if that is known."""
    time_unit: str | None
    threshold: float
    labels: dict[str, str]
    predictors: list[str]
    """The raw and derived columns that the model has terms for."""
    inputs: list[Input]
    """The raw columns that a caller sends, each with its levels, or its unit, range and fences."""
    derived: dict[str, str]
    """The expression of each column that the model calculates from its inputs."""
    offset: str | None
    coefficients: list[Coefficient]
    estimator: EstimatorName | None
    solver: str | None
    penalty: float | None
    interval_method: IntervalMethod | None
    imputations: int | None
    """How many imputed samples were pooled. Null unless `missing` is multiple and some values were missing."""
    excluded: list[Exclusion]
    n_rows: int | None
    n_events: int | None
    n_dropped: int | None
    """The rows that left for a gap. `flow` counts all that left."""
    flow: Flow | None
    n_missing: dict[str, int]
    """By column: the gaps whose rows were dropped or imputed."""
    fit: FitStatistics | None
    sample_size: SampleSize | None
    selection: list[SelectionStep] | None
    recalibration: Recalibration | None
    recipe: Recipe | None
    warnings: list[Notice]


def describe(version: Version) -> ModelRead:
    model = version.model
    stored = vars(version) | dict(model.summary)
    return ModelRead(
        **{name: value for name, value in stored.items() if name in ModelRead.model_fields},
        horizon=model.outcome.horizon,
        time_unit=model.outcome.time_unit,
        inputs=model.design.inputs,
        derived={column.name: column.expression for column in model.design.derived},
        offset=model.design.offset,
    )


def describe_new(version: Version) -> ModelRead:
    """The answer to the call that made the version."""
    answer = describe(version)
    if version.live:
        return answer
    detail = (
        f"The name {version.name} still serves an earlier version. Ask for {version.id} to evaluate or use this one, "
        f"or make it live with PUT /models/{version.name}/live."
    )
    return answer.changed(warnings=[*answer.warnings, Notice(code="not_live", detail=detail)])
