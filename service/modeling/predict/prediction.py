"""Scores as the predictions that a caller reads."""

from collections.abc import Iterator
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict

from service.errors import Unusable
from service.modeling.predict.patients import Patients
from service.modeling.predict.scoring import Scores, fault
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Label
from service.stats.arrays import Bools
from service.stats.metrics.measures import above


class Explanation(TypedDict):
    """`baseline`, the average patient's log-odds, plus the contributions is `log_odds`."""

    baseline: float
    contributions: dict[str, float]
    log_odds: float


class Prediction(TypedDict):
    """`probability` is the event's, with its 95% interval. `label` is the outcome's own value."""

    probability: float | None
    label: Label | None
    lower: float | None
    upper: float | None
    extrapolated: NotRequired[list[str]]
    imputed: NotRequired[list[str]]
    explanation: NotRequired[Explanation]
    row: NotRequired[int]
    id: NotRequired[str | float | None]
    error: NotRequired[str]


def predictions(model: Model, patients: Patients, scores: Scores, threshold: float, explain: bool) -> list[Prediction]:
    other, event = model.outcome.labels
    columns = (scores.probability, above(scores.probability, threshold), scores.lower, scores.upper)
    found: list[Prediction] = [
        {"probability": probability, "label": event if is_event else other, "lower": lower, "upper": upper}
        for probability, is_event, lower, upper in zip(*map(np.ndarray.tolist, columns), strict=True)
    ]
    names = model.design.input_names
    if explain:
        for prediction, explanation in zip(found, _explanations(model, scores), strict=True):
            prediction["explanation"] = explanation
    for i, marked in _marked(scores.extrapolated):
        found[i]["extrapolated"] = [names[j] for j in marked]
    for i, marked in _marked(scores.imputed):
        found[i]["imputed"] = [names[j] for j in marked]
    for i, marked in _marked(scores.faults):
        error = " ".join(fault(model.design, patients, j, i) for j in marked[:10])
        found[i] = {"probability": None, "label": None, "lower": None, "upper": None, "error": error}
    return found


def _marked(marks: Bools | None) -> Iterator[tuple[int, list[int]]]:
    if marks is not None:
        for i in np.flatnonzero(marks.any(axis=0)).tolist():
            yield i, marks[:, i].nonzero()[0].tolist()


def _explanations(model: Model, scores: Scores) -> list[Explanation]:
    if model.centre is None:
        detail = "An imported equation has no average patient to `explain` against. Recalibrate it on a dataset first."
        raise Unusable("no_average_patient", detail)
    blocks, baseline = model.design.blocks, model.weights[0]
    parts = model.centred_terms(scores.values) * model.beta[:, None]
    sums = np.add.reduceat(parts, [0, *(block.columns[0] for block in blocks.values())])[1:]
    return [
        {"baseline": baseline, "contributions": dict(zip(blocks, own, strict=True)), "log_odds": log_odds}
        for own, log_odds in zip(sums.T.tolist(), scores.logit.tolist(), strict=True)
    ]
