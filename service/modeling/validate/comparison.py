"""Is the second model better than the first? Both are judged on the same patients, so the differences are paired."""

from dataclasses import dataclass, replace
from typing import Literal, NotRequired, cast

import numpy as np
import scipy
from pydantic import Field
from typing_extensions import TypedDict

from service.errors import Unusable, shown
from service.modeling.fit.training import fitted_cohort
from service.modeling.spec.model import Model, finite
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import Label, NewData, Seed, Threshold
from service.modeling.validate.answers import CurveName, Curves, Intervals, Metrics
from service.modeling.validate.external import Tested, apply_to
from service.modeling.validate.held_out import OwnRows, horizon_on, on_new_data, overlap_notices, own_rows
from service.modeling.validate.performance import KFoldLogits, ValidationSample, defined
from service.modeling.work import Work
from service.questions import asking
from service.stats.arrays import Floats, Ints
from service.stats.metrics.paired import PairedDifference, paired_variances
from service.stats.splits import default_repeats, stratified_folds
from service.tables.table import Table

FOLDS = 10
NESTED_RESIDUAL = 1e-7
"""A standardised term that another model's terms match to this root mean square is a combination of them."""


class ComparisonOptions(NewData):
    threshold: Threshold | None = None
    """By default each model's own."""
    seed: Seed = 1
    """For the folds of cross-validation."""
    include: list[CurveName] = Field(default_factory=list, max_length=3)
    """Curves to give for each of the `models`."""


@dataclass(frozen=True, eq=False)
class ComparedModel:
    """A version, and the dataset to judge it on, which may be from the file that it was fitted to."""

    id: str
    model: Model
    table: Table
    is_own_file: bool


class ModelPerformance(Curves):
    model: str
    threshold: float
    metrics: Metrics
    intervals: Intervals


class Difference(TypedDict):
    estimate: float | None
    lower: float | None
    upper: float | None
    p_value: float | None


class Differences(TypedDict):
    """The second model's less the first's. The second is better where `auc` is above 0 and the losses are below."""

    auc: Difference
    brier: Difference
    log_loss: Difference


class LikelihoodRatio(TypedDict):
    """Whether the larger model's further terms matter, on the rows that both were fitted to."""

    chi2: float
    df: int
    p_value: float


class ModelComparison(TypedDict):
    """On the rows that both models can score."""

    method: Literal["kfold", "external"]
    outcome: str
    event: Label
    horizon: float | None
    n_rows: int
    n_events: int
    n_patients: int
    event_rate: float
    models: list[ModelPerformance]
    difference: Differences
    likelihood_ratio: NotRequired[LikelihoodRatio]
    warnings: list[Notice]


ModelPair = tuple[ComparedModel, ComparedModel]


def compare_on_new_data(pair: ModelPair, options: ComparisonOptions, work: Work) -> ModelComparison:
    _check_horizons(pair, options)
    tested = _apply_both(pair, options, work)
    samples = [on_new_data(own) for own in tested]
    shared, places = _shared_rows(pair, samples, [own.rows for own in tested])
    judged = [
        replace(shared, logits=own.logits[rows], expected_rate=own.expected_rate if len(rows) == len(own.y) else None)
        for own, rows in zip(tested, places, strict=True)
    ]
    warnings = list({notice: None for own in tested for notice in own.warnings})
    for one in (one for one in pair if one.is_own_file):
        warnings += overlap_notices(one.model, one.id, one.table, tested[0].rows[places[0]])
    return _comparison(pair, judged, options, warnings + _unshared_notices(pair, samples, shared))


def compare_on_own_rows(pair: ModelPair, options: ComparisonOptions, work: Work) -> ModelComparison:
    """By repeated k-fold, with the same folds for both. A row that only one of them has always trains that one."""
    _check_horizons(pair, options)
    owns = [own_rows(one.model, one.table, work) for one in pair]
    samples = [
        ValidationSample(y=sample.y, weights=sample.weights, patients=sample.patients)
        for sample in (own.resampler.sample for own in owns)
    ]
    shared, places = _shared_rows(pair, samples, [own.rows for own in owns])
    folds = _draw_folds(shared, options.seed)
    judged = [
        replace(shared, k_fold=KFoldLogits(_held_out_logits(own, rows, folds), folds))
        for own, rows in zip(owns, places, strict=True)
    ]
    warnings = _unshared_notices(pair, samples, shared)
    comparison = _comparison(pair, judged, options, warnings)
    if not warnings and (test := _likelihood_ratio(pair)):
        comparison["likelihood_ratio"] = test
    return comparison


def _check_horizons(pair: ModelPair, options: NewData) -> None:
    """Whether the two agree on the outcome itself shows in the rows, whatever each one calls it."""
    horizons = [horizon_on(one.model, options) for one in pair]
    if horizons[0] != horizons[1]:
        first, second = ("no horizon" if own is None else f"the horizon {own:g}" for own in horizons)
        detail = f"{pair[0].id} has {first}, and {pair[1].id} has {second}, so the two cannot be compared."
        raise Unusable("different_outcomes", detail)


def _apply_both(pair: ModelPair, options: NewData, work: Work) -> list[Tested]:
    """Both models' questions come in one refusal, so that one round of answers is enough."""
    tested, questions = [], []
    for one in pair:
        try:
            tested.append(apply_to(one.model, one.table, options, work.limits))
        except Unusable as refusal:
            if "questions" not in refusal.extra:
                raise
            questions += [question for question in refusal.extra["questions"] if question not in questions]
    if questions:
        raise asking(questions)
    return tested


def _shared_rows(
    pair: ModelPair, samples: list[ValidationSample], rows: list[Ints]
) -> tuple[ValidationSample, list[Ints]]:
    """The rows that both samples have, with no log-odds, and where they are in each.

    Weights and patients are a fact about the rows, so if only one model knows of them they hold for both.
    """
    places = [np.flatnonzero(np.isin(own, other)) for own, other in (rows, rows[::-1])]
    first, second = (sample.take(own) for sample, own in zip(samples, places, strict=True))
    if not np.array_equal(rows[0][places[0]], rows[1][places[1]]):
        raise Unusable("different_rows", f"{pair[0].id} and {pair[1].id} must both have the same `counts`, or none.")
    if not np.array_equal(first.y, second.y):
        raise _different_outcomes(pair)
    if not 0 < first.y.sum() < len(first.y):
        detail = f"The {len(first.y)} rows that both models can score do not hold both values of the outcome."
        raise Unusable("too_few_rows", detail)
    weights = second.weights if first.weights is None else first.weights
    patients = second.patients if first.patients is None else first.patients
    numbers = None if patients is None else np.unique(patients, return_inverse=True)[1]
    return ValidationSample(y=first.y, weights=weights, patients=numbers), places


def _different_outcomes(pair: ModelPair) -> Unusable:
    first, second = (
        f"{one.id} predicts {shown(one.model.outcome.event)} of {shown(one.model.outcome.column)}" for one in pair
    )
    detail = f"{first}, and {second}. On the same rows these differ, so the two cannot be compared."
    return Unusable("different_outcomes", detail)


def _unshared_notices(pair: ModelPair, samples: list[ValidationSample], shared: ValidationSample) -> list[Notice]:
    if all(len(sample.y) == len(shared.y) for sample in samples):
        return []
    first, second = (f"{one.id} has {len(sample.y)}" for one, sample in zip(pair, samples, strict=True))
    detail = f"The models are compared on the {len(shared.y)} rows that both can score. {first}, and {second}."
    return [Notice(code="rows_differ", detail=detail)]


def _draw_folds(shared: ValidationSample, seed: int) -> Ints:
    """As an evaluation of either model would draw them. The interval needs a second repeat."""
    patients = np.arange(len(shared.y)) if shared.patients is None else shared.patients
    n_rarer = min(np.count_nonzero(np.bincount(patients, y)) for y in (shared.y, 1 - shared.y))
    if n_rarer < 2:
        raise Unusable(
            "too_few_patients", "The models must share at least two patients with each value of the outcome."
        )
    k, repeats = min(FOLDS, int(n_rarer)), max(default_repeats(len(patients)), 2)
    return stratified_folds(shared.y, patients, k, repeats, np.random.default_rng(seed))


def _held_out_logits(own: OwnRows, places: Ints, folds: Ints) -> Floats:
    """(repeats, shared rows). A patient's rows that are not shared leave with those that are."""
    patients = own.resampler.patients
    fold_of_patient = np.full((len(folds), own.resampler.n_patients), -1)
    fold_of_patient[:, patients[places]] = folds
    with own.explaining:
        return own.resampler.score_folds(fold_of_patient[:, patients]).logits[:, places]


def _comparison(
    pair: ModelPair, samples: list[ValidationSample], options: ComparisonOptions, warnings: list[Notice]
) -> ModelComparison:
    measured, models = [], []
    for one, sample in zip(pair, samples, strict=True):
        threshold = one.model.threshold(options.threshold)
        metrics = sample.metrics(threshold)
        figures = {"metrics": defined(metrics), "intervals": sample.intervals(metrics, threshold)}
        curves = sample.curves(options.include, threshold)
        measured.append(metrics)
        models.append(cast(ModelPerformance, {"model": one.id, "threshold": threshold, **figures, **curves}))

    first, second = samples
    k = int(first.k_fold.folds.max()) + 1 if first.k_fold else 1
    differences = {
        name: _described(PairedDifference(measured[1][name] - measured[0][name], variance))
        for name, variance in paired_variances(first.repeats, second.repeats, k).items()
    }
    return {
        "method": "kfold" if first.k_fold else "external",
        "outcome": pair[0].model.outcome.column,
        "event": pair[0].model.outcome.event,
        "horizon": horizon_on(pair[0].model, options),
        "n_rows": len(first.y),
        "n_events": int(first.y.sum()),
        "n_patients": first.n_patients,
        "event_rate": first.first.mean(first.y),
        "models": models,
        "difference": cast(Differences, differences),
        "warnings": warnings,
    }


def _described(difference: PairedDifference) -> Difference:
    lower, upper = map(finite, difference.interval)
    return Difference(
        estimate=finite(difference.estimate), lower=lower, upper=upper, p_value=finite(difference.p_value)
    )


def _likelihood_ratio(pair: ModelPair) -> LikelihoodRatio | None:
    """χ² = 2 (ℓ of the larger − ℓ of the smaller), for two models of the same rows.

    None unless both are plain maximum-likelihood fits to independent rows, and one is a special case of the other.
    """
    fits = []
    for one in pair:
        summary = one.model.summary
        if summary.estimator != "ml" or summary.selection is not None or summary.fit is None or summary.imputations:
            return None
        fits.append((fitted_cohort(one.model, one.table).sample, summary.fit.log_likelihood))
    (smaller, of_smaller), (larger, of_larger) = sorted(fits, key=lambda fit: fit[0].x.shape[1])
    df = larger.x.shape[1] - smaller.x.shape[1]
    if not df or smaller.needs_sandwich or larger.needs_sandwich:
        return None
    no_offset = np.zeros(len(larger.y))
    offsets = [no_offset if sample.offset is None else sample.offset for sample in (smaller, larger)]
    needed = np.column_stack([smaller.x, offsets[0] - offsets[1]])
    residual = needed - larger.x @ np.linalg.lstsq(larger.x, needed)[0]
    if (residual**2).mean(axis=0).max() > NESTED_RESIDUAL**2:
        return None
    chi2 = max(2 * (of_larger - of_smaller), 0.0)
    return {"chi2": chi2, "df": df, "p_value": float(scipy.special.chdtrc(df, chi2))}
