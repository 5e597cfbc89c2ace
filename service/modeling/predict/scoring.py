"""The one prediction path: check coded patients, fill their gaps, and give each a risk with its interval."""

from dataclasses import dataclass

import numpy as np

from service.modeling.predict.faults import refusal, underivable
from service.modeling.predict.gaps import possible_logits
from service.modeling.predict.patients import Patients
from service.modeling.spec.model import Model
from service.modeling.spec.recipe import LARGEST
from service.stats.arrays import Bools, Floats, blocks, quadratic
from service.stats.fit.likelihood import Z95, expit
from service.stats.imputation.lattice import POINTS

SIDES = np.array([[0.0], [-Z95], [Z95]])
MOST_SUMMED_SINGLY = 256
"""Up to so many patients, each one's sums are taken by themselves, so their last digits owe nothing to the others.

A matrix product is quicker for many, but the order in which it adds depends on a column's place.
"""
SECONDS_PER_GAP, SECONDS_PER_TERM = 1e-4, 2e-8
"""Rough costs of a patient with gaps: for their distribution, and for each term at each value that they could have."""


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


def score(
    model: Model, patients: Patients, extrapolate: bool, for_validation: bool = False, intervals: bool = True
) -> Scores:
    """Each patient's risk, or the marks of their faults.

    A value is *familiar* within the training range, and *allowed* within the fences or, with `extrapolate`, anywhere.
    Validation needs no intervals and, as training does, keeps a row whose every value is imputed.
    """
    design, values = model.design, patients.values
    floor, low, high, ceiling = design.limits
    familiar = (values >= low) & (values <= high)
    if len(design.binary):
        familiar[design.binary] = (values[design.binary] == 0) | (values[design.binary] == 1)
    if familiar.all() and not (design.derived and underivable(design, values, extrapolate).any()):
        return Scores(values, *risks(model, values, intervals))

    allowed = np.abs(values) <= LARGEST if extrapolate else (values >= floor) & (values <= ceiling)
    if len(design.binary):
        allowed[design.binary] = familiar[design.binary]
    if allowed.all() and not design.derived:
        return Scores(values, *risks(model, values, intervals), extrapolated=~familiar)

    gaps = np.isnan(values)
    # An expression may do without a value, so there a gap is a fault only if it leaves a predictor missing.
    faults = ~(allowed | gaps) if design.imputer or design.derived else ~allowed
    if design.imputer and not for_validation:
        faults |= gaps.all(axis=0)
    if design.imputer:
        n_incomplete = int(gaps.any(axis=0).sum())
        patients.deadline.check(ahead=n_incomplete * (SECONDS_PER_GAP + SECONDS_PER_TERM * POINTS * design.width))
    filled = design.fill(np.where(faults.any(axis=0), low, values))
    if design.derived:
        faults |= underivable(design, filled, extrapolate) & ~faults.any(axis=0)
    usable = ~faults.any(axis=0)
    results = np.full((4, values.shape[1]), np.nan)
    results[:, usable] = risks(model, filled[:, usable], intervals)
    incomplete, gap_effect = usable & gaps.any(axis=0), None
    if design.imputer and incomplete.any() and (design.imputer.is_multiple or not for_validation):
        filled_logits = results[0].copy()
        results[:, incomplete] = _risks_with_gaps(model, values[:, incomplete], filled[:, incomplete])
        gap_effect = np.where(incomplete, results[0] - filled_logits, 0) if design.imputer.is_multiple else None
    marks = (~familiar & ~gaps & usable, gaps & usable & (design.imputer is not None), faults)
    extrapolated, filled_in, faulty = (mark if mark.any() else None for mark in marks)
    return Scores(filled, results[0], results[1], results[2], results[3], extrapolated, filled_in, faulty, gap_effect)


def score_all(model: Model, patients: Patients, extrapolate: bool, intervals: bool = True) -> Scores:
    """Like `score`, but any fault is a refusal that lists them."""
    scores = score(model, patients, extrapolate, intervals=intervals)
    if scores.faults is None:
        return scores
    raise refusal(model.design, patients, scores.faults)


def risks(model: Model, values: Floats, intervals: bool = True) -> tuple[Floats, Floats, Floats, Floats]:
    """The log-odds, the probability and its limits, for coded values (inputs, n) taken as they are.

    With centred terms x, estimates β and their covariance V, the limits are those of Wald: expit(xᵀβ ± 1.96 √(xᵀVx)).
    They are NaN without V, or without `intervals`.
    """
    n_patients, spread = values.shape[1], model.spread if intervals else None
    logit, variance = np.empty(n_patients), np.empty(n_patients)
    for rows in blocks(n_patients, model.design.width):
        terms = model.centred_terms(values[:, rows]).T
        if is_few := n_patients <= MOST_SUMMED_SINGLY:
            terms = np.ascontiguousarray(terms)
        logit[rows] = np.vecdot(terms, model.beta) if is_few else terms @ model.beta
        if spread is not None:
            variance[rows] = np.vecdot(np.matvec(spread, terms), terms) if is_few else quadratic(terms, spread)
    if (offset := model.design.offset_of(values)) is not None:
        logit += offset
    if spread is None:
        return logit, expit(logit), np.full(n_patients, np.nan), np.full(n_patients, np.nan)
    probability, lower, upper = expit(logit + SIDES * np.sqrt(np.abs(variance)))
    return logit, probability, lower, upper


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
