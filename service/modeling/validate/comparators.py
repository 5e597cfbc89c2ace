"""Logistic regression beside linear discriminant analysis and the linear model, on the same rows and terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Literal, NotRequired

import numpy as np
import scipy
from typing_extensions import TypedDict

from service.errors import Unusable
from service.modeling.data.cohort import Cohort
from service.modeling.fit.imputations import refuse_pooled
from service.modeling.fit.training import candidate_cohort, explaining_failure, recipe_of
from service.modeling.spec.model import Model
from service.modeling.validate.answers import Confusion, Intervals, Metrics
from service.modeling.validate.held_out import resampled
from service.modeling.validate.performance import KFoldLogits, ValidationSample, defined
from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.stats.arrays import Bools, Floats, Ints
from service.stats.cost import development_seconds
from service.stats.fit.linear import Products, held_out_scores, least_squares
from service.stats.splits import batches
from service.tables.table import Table

ClassifierName = Literal["logistic", "lda", "linear"]

FOLDS = 10
NEED_A_PROBABILITY = ("log_loss", "calibration_slope", "calibration_intercept", "observed_expected", "ici", "e90")


class TermEstimate(TypedDict):
    term: str
    estimate: float


class ClassifierPerformance(TypedDict):
    """The label is the event where the terms times `boundary` sum to more than 0. A threshold of 0 or 1 has none."""

    coefficients: list[TermEstimate]
    boundary: dict[str, float] | None
    sigma_squared: NotRequired[float]
    confusion: Confusion
    metrics: Metrics
    intervals: Intervals


class ClassifierComparison(TypedDict):
    """By leave-one-out. As in an evaluation, `auc` and the calibration slope come from repeated k-fold."""

    threshold: float
    n_rows: int
    n_events: int
    n_patients: int
    methods: dict[ClassifierName, ClassifierPerformance]


@dataclass(frozen=True, eq=False)
class Classifier:
    """Calls the event where `weights` · the model's centred terms exceeds `cut`."""

    model: Model
    weights: Floats
    cut: float
    sigma_squared: float | None = None

    @property
    def coefficients(self) -> Floats:
        """In the user's units."""
        return np.concatenate([[self.weights[0] - self.weights @ np.array(self.model.centre)], self.weights[1:]])

    def margin(self, values: Floats) -> Floats:
        """Zero on the decision boundary, for coded values (predictors, n)."""
        return self.weights @ self.model.centred_terms(values) - self.cut


def classifiers(model: Model, cohort: Cohort, threshold: float) -> dict[ClassifierName, Classifier]:
    """The three fits to the model's `fitted_cohort`, with no cross-validation."""
    refuse_pooled(model, "A comparison with the discriminant and the linear model")
    if model.design.offset is not None:
        detail = "The discriminant and the linear model take no `offset`. Train without it, or compare two `models`."
        raise Unusable("not_comparable", detail)
    fit = least_squares(Products.of(cohort.sample))
    if fit.is_perfect:
        detail = "A linear function of the predictors equals the outcome, so no discriminant exists. Use fewer of them."
        raise Unusable("perfect_fit", detail)
    log_odds = float(scipy.special.logit(threshold))
    return {
        "logistic": Classifier(model, model.beta, log_odds),
        "lda": Classifier(model, fit.discriminant / cohort.scale, log_odds),
        "linear": Classifier(model, fit.beta / cohort.scale, threshold, fit.sigma_squared),
    }


def compare_classifiers(
    model: Model, table: Table, threshold: float | None, seed: int, work: Work
) -> ClassifierComparison:
    """`threshold` is by default the model's."""
    threshold = model.threshold(threshold)
    cohort = candidate_cohort(model, table)
    fitted = classifiers(model, cohort.keeping(model.design), threshold)
    with explaining_failure(cohort, "in one of the folds"):
        resampler = Resampler.of(cohort, recipe_of(model), work)
        linear_scores = _LinearScores(resampler)
        logistic = resampler.leave_one_out(threshold).logits[0]
        folded, folds = resampler.k_fold(FOLDS, None, seed, for_auc=True)
        (lda, linear), (lda_folded, linear_folded) = linear_scores.leave_one_out(), linear_scores.k_fold(folds)

    # Taken as log-odds and cut at one half, the distance above the threshold gives the same labels and ranks.
    as_logits = resampled(resampler, linear - threshold, KFoldLogits(linear_folded, folds))
    of_linear = dict.fromkeys(NEED_A_PROBABILITY, np.nan) | {"brier": as_logits.first.mean((linear - cohort.y) ** 2)}
    methods: dict[ClassifierName, ClassifierPerformance] = {
        "logistic": _describe(
            fitted["logistic"], resampled(resampler, logistic, KFoldLogits(folded.logits, folds)), threshold
        ),
        "lda": _describe(fitted["lda"], resampled(resampler, lda, KFoldLogits(lda_folded, folds)), threshold),
        "linear": _describe(fitted["linear"], as_logits, 0.5, of_linear),
    }
    return {
        "threshold": threshold,
        "n_rows": len(cohort.y),
        "n_events": int(cohort.y.sum()),
        "n_patients": resampler.n_patients,
        "methods": methods,
    }


def _describe(
    classifier: Classifier, sample: ValidationSample, threshold: float, replaced: dict[str, float] | None = None
) -> ClassifierPerformance:
    terms, estimates = classifier.model.design.terms, classifier.coefficients.tolist()
    boundary = dict(zip(terms, [estimates[0] - classifier.cut, *estimates[1:]], strict=True))
    metrics = sample.metrics(threshold) | (replaced or {})
    described: ClassifierPerformance = {
        "coefficients": [{"term": term, "estimate": value} for term, value in zip(terms, estimates, strict=True)],
        "boundary": boundary if isfinite(classifier.cut) else None,
        "confusion": sample.confusion(threshold),
        "metrics": defined(metrics),
        "intervals": sample.intervals(metrics, threshold),
    }
    if classifier.sigma_squared is not None:
        described["sigma_squared"] = classifier.sigma_squared
    return described


class _LinearScores:
    """Held-out scores of the discriminant and the linear model, in that order along the first axis.

    Selection and the lasso looked at the outcome, so each fold takes the terms that the model keeps in that fold.
    """

    def __init__(self, resampler: Resampler) -> None:
        self.resampler, self.sample, self.products = resampler, resampler.sample, Products.of(resampler.sample)
        procedure, (n_rows, width) = resampler.procedure, self.sample.x.shape
        self.is_sparse = procedure.estimator.is_sparse
        self.drops_terms = procedure.select or self.is_sparse
        self.has_closed_form = resampler.n_patients == n_rows and not self.is_sparse
        self._each = 1e-4 + 1e-5 * width + 1e-9 * width**3 + 2e-9 * n_rows * width
        if self.drops_terms:
            self._each += development_seconds(procedure, n_rows, width, firth=False)
        if not self.has_closed_form:
            self._reserve(resampler.n_patients)

    def leave_one_out(self) -> Floats:
        """(2, n)."""
        patients, scores = self.resampler.patients, np.empty((2, len(self.sample.y)))
        is_answered = np.zeros(len(patients), bool)
        if self.has_closed_form:
            for columns, rows in self.resampler.selected if self.drops_terms else [(None, np.arange(len(patients)))]:
                found, trusted = held_out_scores(self.sample, least_squares(self.products, columns))
                scores[:, rows], is_answered[rows] = found[:, rows], trusted[rows]
            self._reserve(int(np.count_nonzero(~is_answered)))
        for batch in batches(np.unique(patients[~is_answered]), *self.sample.x.shape):
            for held, columns in self._with_columns(patients == batch[:, None]):
                self._hold_out(held, columns, scores)
        return scores

    def k_fold(self, folds: Ints) -> Floats:
        """(2, repeats, n), for folds (repeats, n)."""
        scores, k = np.empty((2, *folds.shape)), int(folds.max()) + 1
        self._reserve(k * len(folds))
        for batch in batches(np.arange(k * len(folds)), *self.sample.x.shape):
            repeats, numbers = np.divmod(batch, k)
            in_batch = self._with_columns(folds[repeats] == numbers[:, None])
            for repeat, (held, columns) in zip(repeats, in_batch, strict=True):
                self._hold_out(held, columns, scores[:, repeat])
        return scores

    def _reserve(self, n_folds: int) -> None:
        self.resampler.work.reserve(
            n_folds * self._each, "Compare a model with fewer rows, or without `select` or the lasso."
        )

    def _with_columns(self, held: Bools) -> Iterator[tuple[Bools, Ints | None]]:
        """Each of the folds `held` (m, n), with the columns that the model keeps without it. None stands for all."""
        columns = self.resampler.kept_columns((~held).view(np.uint8)) if self.drops_terms else [None] * len(held)
        return zip(held, columns, strict=True)

    def _hold_out(self, held: Bools, columns: Ints | None, scores: Floats) -> None:
        fit = least_squares(self.products - Products.of(self.sample.take(np.flatnonzero(held))), columns)
        betas = np.array([fit.discriminant, fit.beta])
        everyone = self.sample.logits(betas)
        if self.resampler.levels:
            self.resampler.levels.rescore(everyone, betas, np.array([~held, ~held]).view(np.uint8))
        np.copyto(scores, everyone, where=held)
        self.resampler.work.finish(self._each)
