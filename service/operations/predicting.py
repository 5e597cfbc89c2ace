"""Predict for patients in the request, or for every row of a dataset."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, SkipValidation, model_validator
from typing_extensions import TypedDict

from service.errors import Unusable
from service.modeling.patients import from_records, from_table
from service.modeling.prediction import Prediction, predictions
from service.modeling.recipe import Label, Threshold
from service.modeling.scoring import score, score_all
from service.operations.context import Context, DatasetReference, OnModel
from service.operations.outcomes import Retry, Subject, as_rows
from service.settings import Limits
from service.store.audit import disclose
from service.store.datasets import open_table
from service.store.models import Version, find_model
from service.store.predictions import Row
from service.tables.table import Column, Numbers
from service.tables.writing import to_csv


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
    patients, threshold = from_records(model.design, records), _threshold(version, request)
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


def predict_dataset(context: Context, request: Predicting) -> Predicted:
    version, table = find_model(context.database, request.model), open_table(context.database, request.dataset or "")
    disclose(context.database, table.dataset["id"])
    model, threshold = version.model, _threshold(version, request)
    ids = None if request.id_column is None else _cells(table[request.id_column])
    model.design.check(context.settings, table.n_rows)
    if request.explain:
        check_batch(table.n_rows, model.design.width, context.settings)
    patients = from_table(model.design, table)
    found = predictions(model, patients, score(model, patients, request.extrapolate), threshold, request.explain)
    for row, prediction in enumerate(found):
        prediction["row"] = row + 1
        if ids is not None:
            prediction["id"] = ids[row]
    return predicted(version, threshold, found)


def predict_dataset_as_csv(context: Context, request: Predicting) -> bytes:
    return as_csv(predict_dataset(context, request), request.id_column)


def as_csv(answer: Predicted, id_column: str | None) -> bytes:
    found: list[Any] = answer["predictions"]
    columns: dict[str, list[object]] = {"row": list(range(1, len(found) + 1))}
    results = {name: [p.get(name) for p in found] for name in ("probability", "label", "lower", "upper")}
    results |= {name: [", ".join(p.get(name, ())) or None for p in found] for name in ("extrapolated", "imputed")}
    results["error"] = [p.get("error") for p in found]
    for name in next((p["explanation"]["contributions"] for p in found if "explanation" in p), ()):
        results[f"contribution of {name}"] = [
            p["explanation"]["contributions"][name] if "explanation" in p else None for p in found
        ]
    if id_column is not None:
        columns["id" if id_column in columns | results else id_column] = [p["id"] for p in found]
    return to_csv(columns | results)


def _threshold(version: Version, request: Predicting) -> float:
    return version.model.summary.threshold if request.threshold is None else request.threshold


def predicted(version: Version, threshold: float, found: list[Prediction]) -> Predicted:
    outcome = version.model.outcome
    return {
        "model": version.id,
        "outcome": outcome.column,
        "event": outcome.event,
        "threshold": threshold,
        "predictions": found,
    }


def _cells(column: Column) -> list[Any]:
    if not isinstance(column, Numbers):
        return list(np.array([*column.levels, None], object)[column.codes])
    return [None if v != v else int(v) if v.is_integer() and abs(v) < 2**53 else v for v in column.values.tolist()]
