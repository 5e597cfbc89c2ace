"""Predict for the rows of a dataset. The answer is written block by block, so millions of rows need little memory."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np

from service.modeling.data.new_data import eligible_patients
from service.modeling.data.prepared import Subset
from service.modeling.predict.patients import Patients, from_table
from service.modeling.predict.prediction import GAPS, contributions, marked, predictions, reasons
from service.modeling.predict.scoring import Scores, score
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import DataOptions
from service.operations.context import Context
from service.operations.predicting import PredictRequest, check_batch, predicted
from service.schema import to_json
from service.stats.arrays import Bools, Ints, blocks
from service.stats.metrics.measures import above
from service.store.audit import disclose
from service.store.datasets import open_table
from service.store.models import Version, find_model
from service.tables.table import Column, Numbers
from service.tables.writing import to_csv

FEWEST_ROWS_IN_A_BLOCK = 20_000


@dataclass(frozen=True)
class _ScoredRows:
    """`rows` are the dataset's, counted from 1. `ids` are None without an `id_column`."""

    rows: Ints
    ids: list[Any] | None
    patients: Patients
    scores: Scores


def predict_dataset(context: Context, request: PredictRequest) -> Iterator[bytes]:
    """As JSON."""
    version = find_model(context.database, request.model)
    threshold = version.model.threshold(request.threshold)
    start, _, end = to_json(predicted(version, threshold, [])).rpartition(b"[]")
    yield start + b"["
    for place, block in enumerate(_scored_blocks(context, version, request)):
        found = predictions(version.model, block.patients, block.scores, threshold, request.explain)
        for prediction, row in zip(found, block.rows.tolist(), strict=True):
            prediction["row"] = row
        for prediction, identity in zip(found, block.ids or (), strict=False):
            prediction["id"] = identity
        yield (b"," if place else b"") + to_json(found)[1:-1]
    yield b"]" + end


def predict_dataset_as_csv(context: Context, request: PredictRequest) -> Iterator[bytes]:
    """Without a byte order mark, since only the whole answer shows whether it needs one."""
    version = find_model(context.database, request.model)
    for place, block in enumerate(_scored_blocks(context, version, request)):
        columns = _csv_columns(version.model, block, request)
        header = to_csv({name: [] for name in columns}).removeprefix(codecs.BOM_UTF8)
        yield to_csv(columns).removeprefix(codecs.BOM_UTF8).removeprefix(header if place else b"")


def _scored_blocks(context: Context, version: Version, request: PredictRequest) -> Iterator[_ScoredRows]:
    model, source = version.model, open_table(context.database, request.dataset or "")
    disclose(context.database, source.dataset["id"])
    model.design.check(context.settings, source.n_rows)
    table, admitted = eligible_patients(source, DataOptions(derive=request.derive or {}, where=request.where))
    if request.explain:
        check_batch(len(admitted), model.design.width, context.settings)
    for rows in blocks(len(admitted), model.design.width, FEWEST_ROWS_IN_A_BLOCK):
        own = admitted[rows]
        ids = None if request.id_column is None else _cells(table[request.id_column], own)
        patients = from_table(model.design, Subset(table, own))
        yield _ScoredRows(own + 1, ids, patients, score(model, patients, request.extrapolate))
        context.work.finish(0)  # Stops a call that has run far past the limit on work.


def _csv_columns(model: Model, block: _ScoredRows, request: PredictRequest) -> dict[str, Any]:
    scores, names = block.scores, model.design.input_names
    is_scored = ~np.isnan(scores.probability)
    is_event = above(scores.probability, model.threshold(request.threshold))
    errors = np.full(len(is_scored), None)
    for i, error in reasons(model, block.patients, scores):
        errors[i] = error
    results = {
        "probability": scores.probability,
        "label": np.array([*model.outcome.labels, None], object)[np.where(is_scored, is_event, -1)],
        "lower": scores.lower,
        "upper": scores.upper,
        "extrapolated": _marked_names(names, scores.extrapolated, len(is_scored)),
        "imputed": _marked_names(names, scores.imputed, len(is_scored)),
        "error": errors,
    }
    effects = contributions(model, scores) if request.explain else {}
    if request.explain and model.design.imputer and model.design.imputer.is_multiple:
        effects[GAPS] = np.zeros(len(is_scored)) if scores.gap_effect is None else scores.gap_effect
    for name, effect in effects.items():
        results[f"contribution of {name}"] = np.where(is_scored, effect, np.nan)
    first: dict[str, Any] = {"row": block.rows}
    if request.id_column is not None:
        first["id" if request.id_column in first | results else request.id_column] = block.ids
    return first | results


def _marked_names(names: list[str], marks: Bools | None, n_rows: int) -> list[str | None]:
    """For each row, the names of its marked inputs."""
    cells: list[str | None] = [None] * n_rows
    for i, places in marked(marks):
        cells[i] = ", ".join(names[j] for j in places)
    return cells


def _cells(column: Column, rows: Ints) -> list[Any]:
    if not isinstance(column, Numbers):
        return [None if code < 0 else column.levels[code] for code in column.codes[rows].tolist()]
    numbers = column.values[rows].tolist()
    return [None if isnan(v) else int(v) if v.is_integer() and abs(v) < 2**53 else v for v in numbers]
