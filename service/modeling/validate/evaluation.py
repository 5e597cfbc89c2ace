"""How far to trust a model: by leave-one-out, k-fold, the bootstrap, leaving out each centre, or new data."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NotRequired, cast

import numpy as np
from typing_extensions import TypedDict

from service.modeling.data.prepared import rows_of
from service.modeling.spec.model import Flow, Model
from service.modeling.spec.notices import Notice
from service.modeling.spec.recipe import Label
from service.modeling.validate.answers import Confusion, Curves, FoldCounts, Intervals, Metrics
from service.modeling.validate.bootstrap import optimism_corrected
from service.modeling.validate.centres import CentrePerformance, Heterogeneity, leave_out_each_centre
from service.modeling.validate.characteristics import Characteristic, characteristics_of
from service.modeling.validate.external import apply_to
from service.modeling.validate.held_out import cross_validate, horizon_on, on_new_data, overlap_notices, own_rows
from service.modeling.validate.performance import ValidationSample, defined, defined_intervals
from service.modeling.validate.plan import EvaluationMethod, EvaluationPlan
from service.modeling.validate.subgroups import Subgroup, subgroups_of
from service.modeling.validate.threshold_notice import threshold_notices
from service.modeling.work import Work
from service.stats.arrays import Ints, blocks
from service.stats.metrics.measures import above, wilson_intervals
from service.stats.metrics.scored import ScoredRows
from service.tables.table import Table

AucMethod = Literal["within_fold", "optimism_corrected", "random_effects", "direct"]

AUC_METHODS: dict[EvaluationMethod, AucMethod] = {
    "loocv": "within_fold",
    "kfold": "within_fold",
    "bootstrap": "optimism_corrected",
    "centres": "random_effects",
    "external": "direct",
}
REPEATED_WARNINGS = ("small_sample", "rows_dropped")
"""A model's warnings that bear on any evaluation of its own rows."""


class RowRisk(TypedDict):
    row: int
    observed: Label
    probability: float
    label: Label


class EvaluationResult(Curves):
    """`n_rows` and `n_events` count rows. `event_rate` is weighted, and `n_effective` is what the weights leave.

    `prediction_intervals` are for the true values in a new centre, and `characteristics` describe new data.
    Evaluations that the first release stored lack the fields from `outcome` to `flow`.
    """

    method: EvaluationMethod
    auc_method: AucMethod
    threshold: float
    n_rows: int
    n_events: int
    n_dropped: int
    outcome: NotRequired[str]
    event: NotRequired[Label]
    horizon: NotRequired[float | None]
    n_patients: NotRequired[int]
    n_effective: NotRequired[float]
    event_rate: NotRequired[float]
    newer_version: NotRequired[str | None]
    flow: NotRequired[Flow | None]
    confusion: Confusion | None
    metrics: Metrics
    intervals: Intervals
    folds: FoldCounts
    apparent: NotRequired[Metrics]
    optimism: NotRequired[Metrics]
    centre: NotRequired[str]
    centres: NotRequired[list[CentrePerformance]]
    prediction_intervals: NotRequired[Intervals]
    heterogeneity: NotRequired[Heterogeneity]
    characteristics: NotRequired[list[Characteristic]]
    subgroups: NotRequired[dict[str, list[Subgroup]]]
    warnings: list[Notice]


@dataclass(frozen=True, eq=False)
class _MethodResult:
    """What one method found. `rows` says where each row of the `sample` is in the prepared `table`."""

    sample: ValidationSample
    table: Table
    rows: Ints
    result: EvaluationResult


def evaluate(
    model: Model, table: Table, plan: EvaluationPlan, work: Work, fitted_to_file: str | None = None
) -> tuple[EvaluationResult, Iterator[RowRisk] | None]:
    """`table` is the model's own dataset, unless the method is external. The rows' risks come only if asked for.

    `fitted_to_file` is the model's id, if `table` was read from the same file as the model's own dataset.
    """
    threshold = model.threshold(plan.threshold)
    methods = {"external": _on_new_data, "bootstrap": _by_bootstrap, "centres": _by_centre}
    found = methods.get(plan.first_choice, _by_cross_validation)(model, table, plan, threshold, work)
    sample, result = found.sample, found.result
    if fitted_to_file and plan.first_choice == "external":
        result["warnings"] += overlap_notices(model, fitted_to_file, table, found.rows)
    result["warnings"] += threshold_notices(sample.first, threshold)
    if plan.first_choice == "bootstrap":
        return result, None
    result["confusion"] = sample.confusion(threshold)
    result.update(cast(EvaluationResult, sample.curves(plan.include, threshold)))
    if plan.subgroups:
        columns = [rows_of(found.table[name], found.rows) for name in plan.subgroups]
        result["subgroups"], notices = subgroups_of(sample, columns, plan.categorical, threshold, work)
        result["warnings"] += notices
    return result, _row_risks(model, sample.first, found.rows, threshold) if plan.rows else None


def _on_new_data(model: Model, table: Table, plan: EvaluationPlan, threshold: float, work: Work) -> _MethodResult:
    tested = apply_to(model, table, plan, work.limits)
    sample = on_new_data(tested)
    metrics = sample.metrics(threshold)
    result = _result(model, "external", sample, threshold, metrics, sample.intervals(metrics, threshold), Counter())
    result["flow"], result["n_dropped"] = tested.flow, tested.flow.n_dropped
    result["horizon"], result["warnings"] = horizon_on(model, plan), list(tested.warnings)
    result["characteristics"] = characteristics_of(model.design, tested)
    return _MethodResult(sample, tested.table, tested.rows, result)


def _by_centre(model: Model, table: Table, plan: EvaluationPlan, threshold: float, work: Work) -> _MethodResult:
    """The metrics that cannot be pooled are those of all the held-out risks together."""
    column = plan.centre or ""
    found = leave_out_each_centre(model, table, column, threshold, work)
    together = found.sample.metrics(threshold)
    intervals = defined_intervals(wilson_intervals(together, found.sample.first, threshold)) | found.intervals
    result = _result(model, "centres", found.sample, threshold, together | found.metrics, intervals, found.tally)
    result["centre"], result["centres"] = column, found.centres
    result["prediction_intervals"], result["heterogeneity"] = found.prediction_intervals, found.heterogeneity
    result["warnings"] += found.warnings
    return _MethodResult(found.sample, found.table, found.rows, result)


def _by_cross_validation(
    model: Model, table: Table, plan: EvaluationPlan, threshold: float, work: Work
) -> _MethodResult:
    own = own_rows(model, table, work)
    with own.explaining:
        sample, tally = cross_validate(own.resampler, plan, threshold)
    method: EvaluationMethod = "kfold" if sample.logits is None else "loocv"
    metrics = sample.metrics(threshold)
    result = _result(model, method, sample, threshold, metrics, sample.intervals(metrics, threshold), tally)
    return _MethodResult(sample, own.table, own.rows, result)


def _by_bootstrap(model: Model, table: Table, plan: EvaluationPlan, threshold: float, work: Work) -> _MethodResult:
    own = own_rows(model, table, work)
    with own.explaining:
        found = optimism_corrected(own.resampler, plan.replicates, plan.seed, threshold)
    result = _result(model, "bootstrap", found.sample, threshold, found.metrics, found.intervals, found.tally)
    result["apparent"], result["optimism"] = defined(found.apparent), defined(found.optimism)
    return _MethodResult(found.sample, own.table, own.rows, result)


def _result(
    model: Model,
    method: EvaluationMethod,
    sample: ValidationSample,
    threshold: float,
    metrics: dict[str, float],
    intervals: Intervals,
    tally: Counter[str],
) -> EvaluationResult:
    """As for the model's own rows."""
    summary, scored = model.summary, sample.first
    return {
        "method": method,
        "auc_method": AUC_METHODS[method],
        "outcome": summary.outcome,
        "event": summary.event,
        "horizon": model.outcome.horizon,
        "threshold": threshold,
        "n_rows": len(sample.y),
        "n_events": int(sample.y.sum()),
        "n_dropped": summary.n_dropped or 0,
        "n_patients": sample.n_patients,
        "n_effective": scored.n_effective(np.ones(len(sample.y), bool)),
        "event_rate": scored.mean(scored.y),
        "flow": summary.flow,
        "confusion": None,
        "metrics": defined(metrics),
        "intervals": intervals,
        "folds": {"n": tally["n"], "firth": tally["firth"], "unseen_level": tally["unseen_level"]},
        "warnings": [notice for notice in summary.warnings if notice.code in REPEATED_WARNINGS],
    }


def _row_risks(model: Model, scored: ScoredRows, rows: Ints, threshold: float) -> Iterator[RowRisk]:
    """Made as they are needed, as millions of them would fill the memory."""
    labels, called = model.outcome.labels, above(scored.risk, threshold)
    for block in blocks(len(rows), 4):
        columns = (own[block].tolist() for own in (rows, scored.is_event, scored.risk, called))
        for row, is_event, risk, is_called in zip(*columns, strict=True):
            yield {"row": row + 1, "observed": labels[is_event], "probability": risk, "label": labels[is_called]}
