"""The one prediction path: check coded patients, fill their gaps, and give each a risk with its interval."""

from dataclasses import dataclass
from math import isnan

import numpy as np

from service.errors import Unusable, shown
from service.modeling.design.design import Design
from service.modeling.predict.patients import Absent, Patients
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import LARGEST
from service.stats.arrays import Bools, Floats, blocks
from service.stats.fit.likelihood import Z95, expit

SIDES = np.array([[0.0], [-Z95], [Z95]])
UNKNOWN_SIDES = np.array([[0.0], [np.nan], [np.nan]])
MOST_FAULTS = 200
FAULTS_IN_DETAIL = 10


@dataclass(slots=True)
class Scores:
    """Marks are (predictors, n), or None where no cell has one. A patient with a fault has NaN for every number."""

    values: Floats
    """Coded, with the gaps filled."""
    logit: Floats
    probability: Floats
    lower: Floats
    upper: Floats
    extrapolated: Bools | None = None
    imputed: Bools | None = None
    faults: Bools | None = None


def score(model: Model, patients: Patients, extrapolate: bool) -> Scores:
    design, values = model.design, patients.values
    floor, low, high, ceiling = design.limits
    familiar = (values >= low) & (values <= high)
    if len(design.binary):
        familiar[design.binary] = (values[design.binary] == 0) | (values[design.binary] == 1)
    if np.count_nonzero(familiar) == values.size:  # For one patient, `all` costs four times as much.
        return Scores(values, *risks(model, values))

    allowed = np.abs(values) <= LARGEST if extrapolate else (values >= floor) & (values <= ceiling)
    if len(design.binary):
        allowed[design.binary] = familiar[design.binary]
    if np.count_nonzero(allowed) == values.size:
        return Scores(values, *risks(model, values), extrapolated=~familiar)

    imputed = np.isnan(values) & (design.imputer is not None)
    faults = ~(allowed | imputed)
    usable = ~faults.any(axis=0)
    filled = design.fill(np.where(usable, values, low))
    results = np.where(usable, risks(model, filled), np.nan)
    marks = (~familiar & ~imputed & usable, imputed & usable, faults)
    extrapolated, filled_in, faulty = (mark if mark.any() else None for mark in marks)
    return Scores(filled, results[0], results[1], results[2], results[3], extrapolated, filled_in, faulty)


def score_all(model: Model, patients: Patients, extrapolate: bool) -> Scores:
    """Like `score`, but any fault is a refusal that lists them."""
    scores = score(model, patients, extrapolate)
    if scores.faults is None:
        return scores
    places = np.argwhere(scores.faults.T)
    faults = [
        {"patient": i + 1, "column": model.design.input_names[j], "detail": fault(model.design, patients, j, i)}
        for i, j in places[:MOST_FAULTS].tolist()
    ]
    detail = " ".join(f"Patient {entry['patient']}, {entry['detail']}" for entry in faults[:FAULTS_IN_DETAIL])
    if len(places) > FAULTS_IN_DETAIL:
        detail += f" There are {len(places) - FAULTS_IN_DETAIL} more faults; `errors` lists up to {MOST_FAULTS}."
    raise Unusable("bad_patients", detail, {"errors": faults})


def risks(model: Model, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The log-odds, the probability and its limits, for coded values (predictors, n) taken as they are."""
    logits = np.empty((3, values.shape[1]))
    for rows in blocks(values.shape[1], model.design.width):
        terms = model.centred_terms(values[:, rows])
        if model.spread is None:
            logits[:, rows] = UNKNOWN_SIDES + model.beta @ terms
        else:
            variance = np.einsum("ij,ij->j", model.spread @ terms, terms)
            logits[:, rows] = SIDES * np.sqrt(np.abs(variance)) + model.beta @ terms
    probability, lower, upper = expit(logits)
    return logits[0], probability, lower, upper


def fault(design: Design, patients: Patients, j: int, i: int) -> str:
    """Why predictor j of patient i cannot be used."""
    return f"{shown(design.input_names[j])}: {_reason(design, j, patients.cell(j, i), float(patients.values[j, i]))}"


def _reason(design: Design, j: int, cell: object, value: float) -> str:
    predictor = design.inputs[j]
    if isinstance(cell, Absent):
        return cell.reason(predictor.name, design)
    if isnan(value):
        return 'The value is missing. Only a model trained with `missing: "impute"` can do without it.'
    try:
        predictor.read(cell)
    except Unusable as error:
        return error.detail
    if j in design.binary:
        return f"{value:g} is neither 0 nor 1."
    if abs(value) > LARGEST:
        return f"{value:g} is too large to be a measurement."
    floor, _, _, ceiling = predictor.limits
    return f"{value:g} is outside {floor:.4g} to {ceiling:.4g}. Check its unit, or set `extrapolate` to accept it."
