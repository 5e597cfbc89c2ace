"""Learn from a model's stored predictions."""

import hashlib
from datetime import UTC, date, datetime, time

from service.errors import Unusable
from service.modeling.validate.history import History, as_table
from service.modeling.validate.monitoring import MonitoringResult, Period, monitor
from service.operations.context import Context, OnModel
from service.operations.datasets import DatasetName
from service.schema import Schema
from service.store.audit import disclose
from service.store.datasets import Dataset, save_dataset
from service.store.feedback import CardCounts, count_decisions
from service.store.models import Version, find_model
from service.store.predictions import Selection, count_predictions, read_history

SECONDS_PER_PREDICTION = 1e-5
SECONDS_PER_VALUE = 2e-7


class DateRange(Schema):
    since: date | None = None
    """The first day on which the predictions were made, in UTC."""
    until: date | None = None
    """The last such day."""


class MonitoringQuery(DateRange):
    period: Period = "month"


class MonitoringRequest(MonitoringQuery, OnModel):
    pass


class PredictionDatasetRequest(DateRange, OnModel):
    name: DatasetName | None = None
    include_pending: bool = False
    """Also take the predictions that have no outcome yet."""


class ModelMonitoring(MonitoringResult):
    model: str
    cards: CardCounts


def monitor_model(context: Context, request: MonitoringRequest) -> ModelMonitoring:
    version = find_model(context.database, request.model)
    selection = _selection(version, request)
    history = _history(context, version, selection)
    if len(history.y):
        # A day may hold one patient, and two ranges of days may differ by one, so no summary is safe to read unseen.
        disclose(context.database, version.id)
    found = monitor(version.model, history, request.period)
    return {"model": version.id, **found, "cards": count_decisions(context.database, selection)}


def dataset_from_predictions(context: Context, request: PredictionDatasetRequest) -> Dataset:
    version = find_model(context.database, request.model)
    history = _history(context, version, _selection(version, request))
    history = history if request.include_pending else history.with_outcomes()
    if not len(history.y):
        detail = f"{version.id} has no such predictions. Predict with `subjects`, then post each one's outcome."
        raise Unusable("no_predictions", detail)
    disclose(context.database, version.id)
    sha256 = hashlib.sha256(history.values.tobytes() + history.y.tobytes()).hexdigest()
    table = as_table(version.model, history)
    return save_dataset(context.database, table, request.name, {"sha256": sha256, "read_as": None})


def _selection(version: Version, days: DateRange) -> Selection:
    since = datetime.combine(days.since, time.min, UTC) if days.since else None
    return Selection(version.id, since, datetime.combine(days.until, time.max, UTC) if days.until else None)


def _history(context: Context, version: Version, selection: Selection) -> History:
    n_predictors = len(version.model.design.input_names)
    seconds = count_predictions(context.database, selection) * (
        SECONDS_PER_PREDICTION + n_predictors * SECONDS_PER_VALUE
    )
    context.work.reserve(seconds, "Choose fewer days with `since` and `until`.")
    return read_history(context.database, selection, n_predictors)
