"""Predict for the patients in a request."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import orjson
from pydantic import Field, SkipValidation, model_validator
from typing_extensions import TypedDict

from service.errors import Conflict, ServiceError, Unusable
from service.modeling.predict.deadline import NO_DEADLINE, Deadline
from service.modeling.predict.patients import FlatRecords, from_records
from service.modeling.predict.prediction import Prediction, predictions
from service.modeling.predict.scoring import score, score_all
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import Derive, Label, Threshold
from service.operations.context import DatasetReference, OnModel
from service.operations.outcomes import Subject
from service.settings import Limits
from service.stats.arrays import Floats
from service.store.database import Database
from service.store.models import Version, find_model
from service.store.new_predictions import NewPredictions, Retry, find_answered


class PredictRequest(OnModel):
    # The design checks each value, far faster than a schema would.
    patients: Annotated[list[dict[str, Any]] | None, SkipValidation] = None
    """A value is a number, a level, `{value, unit}`, or null where the model imputes. Other keys are ignored."""
    subjects: list[Subject] | None = Field(None, fail_fast=True)
    """Your identifier for each patient. Only with these are the predictions stored, each with an `id`."""
    dataset: DatasetReference | None = None
    id_column: str | None = None
    """The dataset's column to give back with each prediction, as `id`."""
    derive: Derive | None = None
    """New columns that make the model's inputs from the dataset's. One may replace the column that it is made from."""
    where: str | None = None
    """Score only the dataset's rows in which this expression holds. They keep their `row` numbers."""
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
        if self.dataset is None and (self.id_column, self.derive, self.where) != (None, None, None):
            raise ValueError("`id_column`, `derive` and `where` need `dataset`")
        if self.dataset is None and not _are_records(self.patients):
            raise ValueError('`patients` must be a list of objects, such as [{"age": 60}]')
        if self.subjects is not None and (self.patients is None or len(self.subjects) != len(self.patients)):
            raise ValueError("`subjects` needs `patients`, and one entry for each of them")
        return self


def _are_records(patients: object) -> bool:
    return {dict}.issuperset(map(type, patients)) if type(patients) is list else type(patients) is FlatRecords


class Horizon(TypedDict, total=False):
    """Only of a model that was trained with `follow_up`. The unit is there if the model's `units` gave one."""

    horizon: float
    horizon_unit: str


class PredictResponse(Horizon):
    """With a `horizon`, each probability is that of the event by then, in the unit of the model's follow-up time."""

    model: str
    outcome: str
    event: Label
    threshold: float
    predictions: list[Prediction]


@dataclass(slots=True)
class Scored:
    """One request's predictions, with the coded values (inputs, n) and log-odds that storing them needs."""

    version: Version
    threshold: float
    predictions: list[Prediction]
    values: Floats
    logits: Floats

    def answer(self) -> PredictResponse:
        return predicted(self.version, self.threshold, self.predictions)

    def to_store(self, subjects: list[str], retry: Retry | None) -> NewPredictions:
        model = self.version.id
        return NewPredictions(model, subjects, self.values, self.logits, self.threshold, self.predictions, retry)


def predict_patients(
    version: Version, request: PredictRequest, limits: Limits, deadline: Deadline = NO_DEADLINE
) -> Scored:
    model, records = version.model, request.patients or []
    check_batch(len(records), model.design.width, limits)
    patients, threshold = from_records(model.design, records, deadline), model.threshold(request.threshold)
    scores = score_all(model, patients, request.extrapolate)
    found = predictions(model, patients, scores, threshold, request.explain)
    return Scored(version, threshold, found, patients.values, scores.logit)


def predict_together(version: Version, requests: list[PredictRequest], deadline: Deadline) -> list[Scored | None]:
    """Requests with the same options, in one scoring call.

    One with a fault or a gap gets None, and is then scored on its own, so that its answer owes nothing to the others.
    """
    model, options = version.model, requests[0]
    records = [record for request in requests for record in request.patients or ()]
    patients = from_records(model.design, records, deadline)
    if model.design.imputer:
        patients.values = np.nan_to_num(patients.values, nan=np.inf, posinf=np.inf)  # Here a gap counts as a fault.
    scores, threshold = score(model, patients, options.extrapolate), model.threshold(options.threshold)
    found = predictions(model, patients, replace(scores, faults=None), threshold, options.explain)
    results: list[Scored | None] = []
    end = 0
    for request in requests:
        own = slice(end, end := end + len(request.patients or ()))
        is_apart = scores.faults is not None and scores.faults[:, own].any()
        scored = Scored(version, threshold, found[own], patients.values[:, own], scores.logit[own])
        results.append(None if is_apart else scored)
    return results


def already_answered() -> Conflict:
    return Conflict("changed_meanwhile", "A call with this Idempotency-Key was stored and erased meanwhile. Try again.")


def first_answer(database: Database, retry: Retry, refusal: ServiceError) -> PredictResponse:
    """What the first call with this Idempotency-Key was told. If there was none, `refusal` stands.

    A retry may be refused where its first attempt was not, since another version may have gone live between them.
    """
    if not (rows := find_answered(database, retry)):
        raise refusal
    if rows[0].retry_body is None:
        raise Conflict("partly_erased", "This call was answered before, and some of its subjects were erased since.")
    if rows[0].retry_body != retry.body:
        raise Unusable("idempotency_key_reused", "This Idempotency-Key was used with another body. Send a new key.")
    return predicted(find_model(database, rows[0].model), rows[0].threshold, [orjson.loads(row.result) for row in rows])


def check_batch(n_patients: int, width: int, limits: Limits) -> None:
    """The server itself scores these patients, so their number is bounded."""
    most = min(limits.max_patients, 100 * limits.max_patients // width)
    if n_patients > most:
        detail = f"One call takes up to {most} patients, not {n_patients}. Upload them, and predict for the `dataset`."
        raise Unusable("too_many_patients", detail)


def predicted(version: Version, threshold: float, found: list[Prediction]) -> PredictResponse:
    outcome = version.model.outcome
    return {
        "model": version.id,
        "outcome": outcome.column,
        "event": outcome.event,
        **horizon_of(outcome),
        "threshold": threshold,
        "predictions": found,
    }


def horizon_of(outcome: Outcome) -> Horizon:
    if outcome.follow_up is None:
        return {}
    horizon = Horizon(horizon=outcome.follow_up.horizon)
    return horizon if outcome.time_unit is None else {**horizon, "horizon_unit": outcome.time_unit}
