"""Predict for the patients in a request."""

from typing import Annotated, Any, Self

from pydantic import Field, SkipValidation, model_validator
from typing_extensions import TypedDict

from service.errors import Unusable
from service.modeling.predict.patients import from_records
from service.modeling.predict.prediction import Prediction, predictions
from service.modeling.predict.scoring import score_all
from service.modeling.spec.recipe import Label, Threshold
from service.operations.context import DatasetReference, OnModel
from service.operations.outcomes import Retry, Subject, as_rows
from service.settings import Limits
from service.store.models import Version
from service.store.predictions import Row


class Predicting(OnModel):
    # The design checks each value, far faster than a schema would.
    patients: Annotated[list[dict[str, Any]] | None, SkipValidation] = None
    """A value is a number, a level, `{value, unit}`, or null where the model imputes. Other keys are ignored."""
    subjects: list[Subject] | None = Field(None, fail_fast=True)
    """Your identifier for each patient. Only with these are the predictions stored, each with an `id`."""
    dataset: DatasetReference | None = None
    id_column: str | None = None
    """The dataset's column to give back with each prediction, as `id`."""
    threshold: Threshold | None = None
    """By default the model's."""
    extrapolate: bool = False
    """Accept values past the model's fences."""
    explain: bool = False
    """Add each predictor's contribution to the log-odds, against the average patient."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.patients is None) == (self.dataset is None):
            raise ValueError("give either `patients` or `dataset`")
        if self.dataset is None and self.id_column is not None:
            raise ValueError("`id_column` needs `dataset`")
        if self.dataset is None and not (type(self.patients) is list and {dict}.issuperset(map(type, self.patients))):
            raise ValueError('`patients` must be a list of objects, such as [{"age": 60}]')
        if self.subjects is not None and (self.patients is None or len(self.subjects) != len(self.patients)):
            raise ValueError("`subjects` needs `patients`, and one entry for each of them")
        return self


class Predicted(TypedDict):
    model: str
    outcome: str
    event: Label
    threshold: float
    predictions: list[Prediction]


def predict_patients(
    version: Version, request: Predicting, limits: Limits, retry: Retry | None
) -> tuple[Predicted, list[Row]]:
    """The answer, and what must be stored before it is given."""
    model, records = version.model, request.patients or []
    check_batch(len(records), model.design.width, limits)
    patients, threshold = from_records(model.design, records), model.threshold(request.threshold)
    scores = score_all(model, patients, request.extrapolate)
    found, subjects = predictions(model, patients, scores, threshold, request.explain), request.subjects
    rows = as_rows(version.id, subjects, patients.values, scores.logit, threshold, found, retry) if subjects else []
    return predicted(version, threshold, found), rows


def check_batch(n_patients: int, width: int, limits: Limits) -> None:
    """The server itself scores these patients, so their number is bounded."""
    most = min(limits.max_patients, 100 * limits.max_patients // width)
    if n_patients > most:
        detail = f"One call takes up to {most} patients, not {n_patients}. Upload them, and predict for the `dataset`."
        raise Unusable("too_many_patients", detail)


def predicted(version: Version, threshold: float, found: list[Prediction]) -> Predicted:
    outcome = version.model.outcome
    return {
        "model": version.id,
        "outcome": outcome.column,
        "event": outcome.event,
        "threshold": threshold,
        "predictions": found,
    }
