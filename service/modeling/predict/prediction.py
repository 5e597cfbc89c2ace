"""Scores as the predictions that a caller reads."""

from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from operator import itemgetter
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict

from service.errors import Unusable
from service.modeling.predict.faults import fault
from service.modeling.predict.patients import Patients
from service.modeling.predict.scoring import Scores
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import Label
from service.stats.arrays import Bools, Floats
from service.stats.metrics.measures import above

GAPS = "(Missing values)"
"""The contribution of taking the mean risk over what the gaps could be, in place of their typical values."""
FAULTS_IN_AN_ERROR = 10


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
    for i, inputs in marked(scores.extrapolated):
        found[i]["extrapolated"] = [names[j] for j in inputs]
    for i, inputs in marked(scores.imputed):
        found[i]["imputed"] = [names[j] for j in inputs]
    for i, error in reasons(model, patients, scores):
        found[i] = {"probability": None, "label": None, "lower": None, "upper": None, "error": error}
    return found


def marked(marks: Bools | None) -> Iterator[tuple[int, list[int]]]:
    """Each patient who has a mark in (inputs, n), with their marked inputs."""
    if marks is not None:
        for i, places in groupby(np.argwhere(marks.T).tolist(), itemgetter(0)):
            yield i, [j for _, j in places]


def reasons(model: Model, patients: Patients, scores: Scores) -> Iterator[tuple[int, str]]:
    """Each patient who has no risk, and why."""
    for i, inputs in marked(scores.faults):
        yield i, " ".join(fault(model.design, patients, j, i) for j in inputs[:FAULTS_IN_AN_ERROR])


def _explanations(model: Model, scores: Scores) -> list[Explanation]:
    baseline, effects = model.estimates[0] + model.mean_offset, contributions(model, scores)
    each = np.array(list(effects.values())).reshape(len(effects), len(scores.logit)).T.tolist()
    explanations: list[Explanation] = [
        {"baseline": baseline, "contributions": dict(zip(effects, own, strict=True)), "log_odds": log_odds}
        for own, log_odds in zip(each, scores.logit.tolist(), strict=True)
    ]
    if scores.gap_effect is not None:
        for i, _ in marked(scores.imputed):
            explanations[i]["contributions"][GAPS] = float(scores.gap_effect[i])
    return explanations


def contributions(model: Model, scores: Scores) -> dict[str, Floats]:
    """By input. Inputs that act together, in an interaction or a derived column, share an entry named `a:b`."""
    if model.centre is None:
        detail = "An imported equation has no average patient to `explain` against. Recalibrate it on a dataset first."
        raise Unusable("no_average_patient", detail)
    design, values = model.design, scores.values
    with np.errstate(all="ignore"):  # A patient with a fault has values that mean nothing.
        parts = model.centred_terms(values) * model.beta[:, None]
    members = [*((name,) for name in design.names), *design.interactions]
    # Added row by row, since the order of `sum` depends on the number of patients, and the last digit with it.
    effects = [
        (own, reduce(np.add, parts[block.columns])) for own, block in zip(members, design.blocks.values(), strict=True)
    ]
    if design.offset is not None:
        effects.append(((design.offset,), design.columns(values)[design.offset] - model.mean_offset))
    names, totals = dict[frozenset[str], str](), dict[str, Floats]()
    for columns, effect in effects:
        sources = list(dict.fromkeys(source for column in columns for source in design.sources(column))) or columns
        name = names.setdefault(frozenset(sources), ":".join(sources))
        totals[name] = totals.get(name, 0) + effect
    return totals
