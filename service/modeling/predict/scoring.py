"""The one prediction path: check coded patients, fill their gaps, and give each a risk with its interval."""

from dataclasses import dataclass
from math import isnan

import numpy as np

from service.errors import Unusable, shown
from service.modeling.design.design import Design
from service.modeling.predict.gaps import possible_logits
from service.modeling.predict.patients import Absent, Patients
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import LARGEST
from service.stats.arrays import Bools, Floats, blocks, quadratic
from service.stats.fit.likelihood import Z95, expit

SIDES = np.array([[0.0], [-Z95], [Z95]])
UNKNOWN_SIDES = np.array([[0.0], [np.nan], [np.nan]])
MOST_FAULTS = 200
FAULTS_IN_DETAIL = 10


@dataclass(slots=True)
class Scores:
    """Marks are (inputs, n), or None where no cell has one. A patient with a fault has NaN for every number."""

    values: Floats
    """Coded, with the gaps filled."""
    logit: Floats
    probability: Floats
    lower: Floats
    upper: Floats
    extrapolated: Bools | None = None
    imputed: Bools | None = None
    faults: Bools | None = None
    gap_effect: Floats | None = None
    """Under multiple imputation: `logit`, less the log-odds at `values`."""


def score(model: Model, patients: Patients, extrapolate: bool, for_validation: bool = False) -> Scores:
    """Validation needs no intervals and, as training does, keeps a row whose every value is imputed."""
    design, values = model.design, patients.values
    floor, low, high, ceiling = design.limits
    familiar = (values >= low) & (values <= high)
    if len(design.binary):
        familiar[design.binary] = (values[design.binary] == 0) | (values[design.binary] == 1)
    is_usual = np.count_nonzero(familiar) == values.size  # For one patient, `all` costs four times as much.
    if is_usual and not (design.derived and _underivable(design, values, extrapolate).any()):
        return Scores(values, *risks(model, values))

    allowed = np.abs(values) <= LARGEST if extrapolate else (values >= floor) & (values <= ceiling)
    if len(design.binary):
        allowed[design.binary] = familiar[design.binary]
    if np.count_nonzero(allowed) == values.size and not design.derived:
        return Scores(values, *risks(model, values), extrapolated=~familiar)

    gaps = np.isnan(values)
    # An expression may do without a value, so there a gap is a fault only if it leaves a predictor missing.
    faults = ~(allowed | gaps) if design.imputer or design.derived else ~allowed
    if design.imputer and not for_validation:
        faults |= gaps.all(axis=0)
    filled = design.fill(np.where(faults.any(axis=0), low, values))
    if design.derived:
        faults |= _underivable(design, filled, extrapolate) & ~faults.any(axis=0)
    usable = ~faults.any(axis=0)
    results = np.full((4, values.shape[1]), np.nan)
    results[:, usable] = risks(model, filled[:, usable])
    incomplete, gap_effect = usable & gaps.any(axis=0), None
    if design.imputer and incomplete.any() and (design.imputer.is_multiple or not for_validation):
        filled_logits = results[0].copy()
        results[:, incomplete] = _risks_with_gaps(model, values[:, incomplete], filled[:, incomplete])
        gap_effect = np.where(incomplete, results[0] - filled_logits, 0) if design.imputer.is_multiple else None
    marks = (~familiar & ~gaps & usable, gaps & usable & (design.imputer is not None), faults)
    extrapolated, filled_in, faulty = (mark if mark.any() else None for mark in marks)
    return Scores(filled, results[0], results[1], results[2], results[3], extrapolated, filled_in, faulty, gap_effect)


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
    """The log-odds, the probability and its limits, for coded values (inputs, n) taken as they are."""
    logits = np.empty((3, values.shape[1]))
    for rows in blocks(values.shape[1], model.design.width):
        terms = model.centred_terms(values[:, rows])
        if model.spread is None:
            logits[:, rows] = UNKNOWN_SIDES + model.beta @ terms
        else:
            variance = np.einsum("ij,ij->j", model.spread @ terms, terms)
            logits[:, rows] = SIDES * np.sqrt(np.abs(variance)) + model.beta @ terms
    if (offset := model.design.offset_of(values)) is not None:
        logits += offset
    probability, lower, upper = expit(logits)
    return logits[0], probability, lower, upper


def _risks_with_gaps(model: Model, measured: Floats, filled: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """As `risks`. The interval adds the variance of the log-odds over what the gaps could be."""
    design, centre = model.design, np.array(model.centre or [0.0] * len(model.beta))
    assert design.imputer
    logit = middle = model.logits(filled)
    possible = possible_logits(design, model.beta, centre, measured, logit, model.recalibrated_by)
    if design.imputer.is_multiple:
        logit, middle = possible.of_mean_risk, possible.mean
    half = np.full(len(logit), np.nan)
    if model.spread is not None:
        half = Z95 * np.sqrt(np.abs(quadratic(model.centred_terms(filled).T, model.spread)) + possible.variance)
    # A few high risks among many low ones can carry their mean outside the interval.
    return logit, expit(logit), expit(np.minimum(middle - half, logit)), expit(np.maximum(middle + half, logit))


def fault(design: Design, patients: Patients, j: int, i: int) -> str:
    """Why input j of patient i cannot be used."""
    return f"{shown(design.input_names[j])}: {_reason(design, j, patients.cell(j, i), patients.values[:, i])}"


def _unusable_columns(design: Design, values: Floats, extrapolate: bool) -> dict[str, Bools]:
    """For each column that the log-odds need, the patients whose inputs give it no usable value."""
    columns, unusable = design.columns(values), {}
    for name in design.used:
        floor, _, _, ceiling = design.variables[name].limits
        if extrapolate or name not in design.trees:
            floor, ceiling = -LARGEST, LARGEST
        unusable[name] = ~((columns[name] >= floor) & (columns[name] <= ceiling))
    return unusable


def _underivable(design: Design, values: Floats, extrapolate: bool) -> Bools:
    """(inputs, n): the inputs to blame for those: the missing ones or, if none is missing, all that were used."""
    blamed = np.zeros(values.shape, bool)
    for name, patients in _unusable_columns(design, values, extrapolate).items():
        if patients.any():
            sources = [design.input_names.index(source) for source in design.sources(name)]
            gaps = np.isnan(values[sources])
            blamed[sources] |= patients & (gaps | ~gaps.any(axis=0))
    return blamed


def _reason(design: Design, j: int, cell: object, values: Floats) -> str:
    """`values` are the patient's, one for each input."""
    predictor, value = design.inputs[j], float(values[j])
    if isinstance(cell, Absent):
        return cell.reason(predictor.name, design)
    if isnan(value) and not design.imputer:
        return "The value is missing. Only a model that imputes (see `missing`) can do without it."
    if np.isnan(values).all():
        return "Every value is missing, so there is nothing to impute from. Send at least one."
    try:
        predictor.read(cell)
    except Unusable as error:
        return error.detail
    if j in design.binary and value not in (0, 1) and not isnan(value):
        return f"{value:g} is neither 0 nor 1."
    if abs(value) > LARGEST:
        return f"{value:g} is too large to be a measurement."
    floor, _, _, ceiling = predictor.limits
    if design.derived and not (value < floor or value > ceiling):
        return _derivation_reason(design, predictor.name, design.fill(values[:, None]))
    return f"{value:g} is outside {floor:.4g} to {ceiling:.4g}. Check its unit, or set `extrapolate` to accept it."


def _derivation_reason(design: Design, source: str, values: Floats) -> str:
    unusable = _unusable_columns(design, values, extrapolate=False)
    name = next((name for name in design.used if unusable[name][0] and source in design.sources(name)), source)
    result, (floor, _, _, ceiling) = float(design.columns(values)[name][0]), design.variables[name].limits
    if abs(result) <= LARGEST:
        return (
            f"It makes {shown(name)} {result:g}, outside {floor:.4g} to {ceiling:.4g}. Check it, or set `extrapolate`."
        )
    return f"From it the model can calculate no {shown(name)} that it knows. Check the value."
