"""Get log-odds that did not see their own outcomes, from a model's own rows or from new ones."""

from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from service.errors import Unusable
from service.modeling.fit.recalibration import recalibration_resampler
from service.modeling.fit.training import candidate_cohort, explaining_failure, recipe_of
from service.modeling.spec.model import Model
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import NewData
from service.modeling.validate.external import Tested, recalibration_rows
from service.modeling.validate.performance import KFoldLogits, ValidationSample
from service.modeling.validate.plan import EvaluationPlan, is_changed
from service.modeling.validate.resampling import HeldOut, Resampler
from service.modeling.work import Work
from service.stats.arrays import Floats, Ints
from service.tables.table import Table

FEWER_FOLDS = (5, 3, 2)
"""What the default evaluation falls back on where even ten folds are too much work."""


@dataclass(frozen=True, eq=False)
class OwnRows:
    """The rows that a model was fitted or recalibrated to. `rows` says where each is in the prepared `table`.

    Resampling goes inside `explaining`, which turns a fold's failure into a refusal that names its cause.
    """

    resampler: Resampler
    table: Table
    rows: Ints
    explaining: AbstractContextManager[None]


def own_rows(model: Model, table: Table, work: Work) -> OwnRows:
    if recalibration := model.summary.recalibration:
        tested = recalibration_rows(model, table)
        return OwnRows(
            recalibration_resampler(tested, recalibration.method, work), tested.table, tested.rows, nullcontext()
        )
    cohort = candidate_cohort(model, table)
    resampler = Resampler.of(cohort, recipe_of(model), work)
    return OwnRows(resampler, cohort.table, cohort.rows, explaining_failure(cohort, "in one of the folds"))


def overlap_notices(model: Model, model_id: str, table: Table, rows: Ints) -> list[Notice]:
    """For `rows` that are judged as new data, though `table` was read from the file that the model was fitted to.

    `where` may have split that file into parts that do not overlap, or this may be another of its sheets.
    """
    try:
        fitted = (recalibration_rows if model.summary.recalibration else candidate_cohort)(model, table)
    except Unusable:
        return []
    is_same_table = (len(fitted.y), int(fitted.y.sum())) == (model.summary.n_rows, model.summary.n_events)
    if not (is_same_table and (n_seen := np.count_nonzero(np.isin(rows, fitted.rows)))):
        return []
    detail = (
        f"{model_id} was fitted to {n_seen} of these {len(rows)} rows, so its result is too good. "
        "Leave `dataset` out to cross-validate, or choose other rows with `where`."
    )
    return [Notice(code="not_external", detail=detail)]


def cross_validate(
    resampler: Resampler, plan: EvaluationPlan, threshold: float
) -> tuple[ValidationSample, Counter[str]]:
    """By leave-one-out or k-fold, with the tally of that method's fits."""
    singly = None if plan.method == "kfold" else _leave_one_out(resampler, threshold, is_optional=plan.method is None)
    fewer = () if plan.method or is_changed(plan, "k") else FEWER_FOLDS
    folds = _draw_folds(resampler, [plan.k, *fewer], plan)
    folded = resampler.score_folds(folds, for_auc=singly is not None)
    sample = resampled(resampler, singly.logits[0] if singly else None, KFoldLogits(folded.logits, folds))
    return sample, (singly or folded).tally


def resampled(resampler: Resampler, logits: Floats | None, k_fold: KFoldLogits) -> ValidationSample:
    own = resampler.sample
    return ValidationSample(y=own.y, logits=logits, k_fold=k_fold, weights=own.weights, patients=own.patients)


def horizon_on(model: Model, options: NewData) -> float | None:
    """A model without a horizon of its own, such as an imported equation, can be judged at any."""
    return model.outcome.horizon or (options.follow_up.horizon if options.follow_up else None)


def on_new_data(tested: Tested) -> ValidationSample:
    return ValidationSample(
        y=tested.y,
        logits=tested.logits,
        weights=tested.weights,
        patients=tested.patients,
        expected_rate=tested.expected_rate,
    )


def _leave_one_out(resampler: Resampler, threshold: float, is_optional: bool) -> HeldOut | None:
    if is_optional and not resampler.can_leave_one_out():
        return None
    try:
        return resampler.leave_one_out(threshold)
    except Unusable as refusal:
        # How many folds are separated, and so need a slow refit, shows only on the way.
        if is_optional and refusal.code == "too_much_work":
            return None
        raise


def _draw_folds(resampler: Resampler, choices: list[int], plan: EvaluationPlan) -> Ints:
    """With the first k among `choices` that is not too much work."""
    k, *fewer = choices
    try:
        return resampler.draw_folds(k, plan.repeats, plan.seed)
    except Unusable:
        if not fewer:
            raise
    once = plan.model_copy(update={"repeats": plan.repeats or 1})
    return _draw_folds(resampler, fewer if plan.repeats else choices, once)
