"""Predict for every row of a dataset."""

from typing import Any

import numpy as np

from service.modeling.predict.patients import from_table
from service.modeling.predict.prediction import predictions
from service.modeling.predict.scoring import score
from service.operations.context import Context
from service.operations.predicting import Predicted, Predicting, check_batch, predicted
from service.store.audit import disclose
from service.store.datasets import open_table
from service.store.models import find_model
from service.tables.table import Column, Numbers
from service.tables.writing import to_csv


def predict_dataset(context: Context, request: Predicting) -> Predicted:
    version, table = find_model(context.database, request.model), open_table(context.database, request.dataset or "")
    disclose(context.database, table.dataset["id"])
    model, threshold = version.model, version.model.threshold(request.threshold)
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
    return _as_csv(predict_dataset(context, request), request.id_column)


def _as_csv(answer: Predicted, id_column: str | None) -> bytes:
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


def _cells(column: Column) -> list[Any]:
    if not isinstance(column, Numbers):
        return list(np.array([*column.levels, None], object)[column.codes])
    return [None if v != v else int(v) if v.is_integer() and abs(v) < 2**53 else v for v in column.values.tolist()]
