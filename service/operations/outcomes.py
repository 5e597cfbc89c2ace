"""Read stored predictions back, and record what happened."""

from datetime import datetime
from typing import Annotated, Self

import numpy as np
import orjson
from pydantic import Field, StrictBool, model_validator
from typing_extensions import TypedDict

from service.modeling.predict.prediction import Prediction
from service.modeling.spec.recipe import Label
from service.modeling.validate.history import decoded, is_event
from service.schema import Schema
from service.store.audit import disclose
from service.store.database import Database
from service.store.models import Version, find_model
from service.store.paging import Page, Paging
from service.store.predictions import PredictionRow, find_prediction, list_predictions, set_outcome

LONGEST_SUBJECT = 200
Subject = Annotated[str, Field(min_length=1, max_length=LONGEST_SUBJECT, pattern=r"^[^\x00-\x1f]+$")]


class StoredPrediction(Prediction):
    """`inputs` are in the model's units, and null where they were imputed. `observed` is the outcome, once known."""

    model: str
    subject: str
    created_at: datetime
    threshold: float
    inputs: dict[str, float | str | None]
    observed: Label | None
    observed_at: datetime | None


class PredictionQuery(Paging):
    model: str | None = Field(None, min_length=1)
    """`name@version`, or `name` for its live version."""
    subject: Subject | None = None


class OutcomeReport(Schema):
    value: Label | None = None
    """One of the outcome's two values. Null withdraws an outcome."""
    had_event: StrictBool | None = None
    """In place of `value`."""

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("give either `value` or `had_event`")
        return self


class RecordedOutcome(TypedDict):
    id: str
    observed: Label | None


def read_stored(database: Database, prediction_id: str) -> StoredPrediction:
    row = find_prediction(database, prediction_id)
    disclose(database, prediction_id)
    return _describe(find_model(database, row["model"]), row)


def list_stored(database: Database, query: PredictionQuery) -> Page[StoredPrediction]:
    model = query.model and find_model(database, query.model).id
    page = list_predictions(database, model, query.subject, query)
    disclose(database, model or "predictions")
    versions = {name: find_model(database, name) for name in {row["model"] for row in page["items"]}}
    items = [_describe(versions[row["model"]], row) for row in page["items"]]
    return {"items": items, "total": page["total"], "limit": page["limit"], "offset": page["offset"]}


def _describe(version: Version, row: PredictionRow) -> StoredPrediction:
    values = zip(version.model.design.inputs, np.frombuffer(row["inputs"], "<f8").tolist(), strict=True)
    prediction: Prediction = orjson.loads(row["result"])
    return {
        **prediction,
        "model": row["model"],
        "subject": row["subject"],
        "created_at": row["created_at"],
        "threshold": row["threshold"],
        "inputs": {own.name: decoded(own, value) for own, value in values},
        "observed": _label(version, row["had_event"]),
        "observed_at": row["outcome_at"],
    }


def record_outcome(database: Database, version: Version, prediction_id: str, report: OutcomeReport) -> RecordedOutcome:
    had_event = report.had_event if report.value is None else is_event(version.model, report.value)
    set_outcome(database, prediction_id, had_event)
    return RecordedOutcome(id=prediction_id, observed=_label(version, had_event))


def _label(version: Version, had_event: bool | None) -> Label | None:
    return None if had_event is None else version.model.outcome.labels[had_event]
