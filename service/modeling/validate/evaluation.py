"""How far to trust a model: leave-one-out, k-fold, the bootstrap, or new data."""

from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Literal, NotRequired, Self, cast

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from service.modeling.fit.recalibration import recalibration_resampler
from service.modeling.fit.training import candidate_cohort, explaining_failure, recipe_of
from service.modeling.spec.model import Model
from service.modeling.spec.notices import Notice, threshold_notices
from service.modeling.spec.recipe import Label, Seed, Threshold
from service.modeling.validate.external import NewData, apply_to
from service.modeling.validate.performance import (
    Confusion,
    Intervals,
    Judged,
    Metrics,
    Section,
    Sections,
    Subgroup,
    defined,
    groups_of,
    mean_of,
)
from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.stats.arrays import Ints
from service.stats.fit.likelihood import expit
from service.stats.metrics.measures import above, confusion, measure
from service.tables.table import Table

Method = Literal["loocv", "kfold", "bootstrap", "external"]
AucMethod = Literal["within_fold", "optimism_corrected", "direct"]

OPTIONS: dict[str, tuple[Method, ...]] = {
    "k": ("loocv", "kfold"),
    "repeats": ("loocv", "kfold"),
    "replicates": ("bootstrap",),
    "extrapolate": ("external",),
    "patient_id": ("external",),
    "include": ("loocv", "kfold", "external"),
    "subgroups": ("loocv", "kfold", "external"),
}
SHARES = ("accuracy", "sensitivity", "specificity", "ppv", "npv", "brier", "auc")


class Plan(NewData):
    method: Method = "loocv"
    threshold: Threshold | None = None
    """By default the model's."""
    k: int = Field(10, ge=2, le=1000)
    """The number of folds, capped at the rarer class's count. With `loocv`, they serve the AUC alone."""
    repeats: int | None = Field(None, ge=1, le=1000)
    """By default up to 20, and fewer as the rows grow."""
    replicates: int = Field(200, ge=2, le=100_000)
    seed: Seed = 1
    rows: bool = False
    """Add each row's held-out risk."""
    include: list[Section] = Field(default_factory=list, max_length=3)
    subgroups: list[str] = Field(default_factory=list, max_length=20)
    """Columns by whose levels, or quartiles, the metrics are also given."""

    @model_validator(mode="after")
    def _options_suit_the_method(self) -> Self:
        for name, methods in OPTIONS.items():
            default = Plan.model_fields[name].get_default(call_default_factory=True)
            if self.method not in methods and getattr(self, name) != default:
                raise ValueError(f"`{name}` needs the `method` {' or '.join(methods)}")
        return self


class Folds(TypedDict):
    """The method's own fits: how many, how many took Firth's estimate, and how many lacked a level."""

    n: int
    firth: int
    unseen_level: int


class Row(TypedDict):
    row: int
    observed: Label
    probability: float
    label: Label


class Findings(Sections):
    method: Method
    auc_method: AucMethod
    threshold: float
    n_rows: int
    n_events: int
    n_dropped: int
    confusion: Confusion | None
    metrics: Metrics
    intervals: Intervals
    folds: Folds
    apparent: NotRequired[Metrics]
    optimism: NotRequired[Metrics]
    subgroups: NotRequired[dict[str, list[Subgroup]]]
    warnings: list[Notice]


@dataclass(frozen=True, eq=False)
class _Trial:
    judged: Judged
    rows: Ints
    metrics: dict[str, float]
    tally: Counter[str]
    warnings: list[Notice]
    apparent: dict[str, float] | None = None
    optimism: dict[str, float] | None = None


def evaluate(model: Model, table: Table, plan: Plan, work: Work) -> tuple[Findings, list[Row] | None]:
    """`table` is the model's own dataset, unless the method is external."""
    threshold = model.threshold(plan.threshold)
    columns = [table[name] for name in plan.subgroups]
    trial = (
        _test(model, table, plan, threshold)
        if plan.method == "external"
        else _resample(model, table, plan, threshold, work)
    )
    judged, per_row = trial.judged, plan.method != "bootstrap"
    logits, y, optimism = judged.logits[0], judged.y, trial.optimism["auc"] if trial.optimism else 0
    findings: Findings = {
        "method": plan.method,
        "auc_method": "within_fold" if judged.ranked else "direct" if per_row else "optimism_corrected",
        "threshold": threshold,
        "n_rows": len(y),
        "n_events": int(y.sum()),
        "n_dropped": table.n_rows - len(y),
        "confusion": cast(Confusion, confusion(logits, y, threshold)) if per_row else None,
        "metrics": defined(trial.metrics),
        "intervals": judged.intervals(trial.metrics, threshold, plan.method != "external", optimism),
        "folds": {"n": trial.tally["n"], "firth": trial.tally["firth"], "unseen_level": trial.tally["unseen_level"]},
        "warnings": [*trial.warnings, *threshold_notices(expit(logits), y, threshold)],
    }
    findings.update(cast(Findings, judged.sections(plan.include)))
    if trial.apparent and trial.optimism:
        findings["apparent"], findings["optimism"] = defined(trial.apparent), defined(trial.optimism)
    if columns:
        groups = {column.name: groups_of(column, trial.rows) for column in columns}
        n_groups = sum(map(len, groups.values()))
        work.reserve(
            len(judged.logits) * (n_groups * 1e-3 + len(columns) * len(y) * 5e-7), "Ask for fewer `subgroups`."
        )
        findings["subgroups"] = {
            name: [judged.subgroup(level, rows, threshold) for level, rows in own.items()]
            for name, own in groups.items()
        }
    return findings, _rows(model, trial, threshold) if plan.rows and per_row else None


def _test(model: Model, table: Table, plan: Plan, threshold: float) -> _Trial:
    tested = apply_to(model, table, plan)
    judged = Judged(tested.logits[None], tested.y, tested.patients)
    return _Trial(judged, tested.rows, judged.metrics(threshold), Counter(), tested.warnings)


def _resample(model: Model, table: Table, plan: Plan, threshold: float, work: Work) -> _Trial:
    explained: AbstractContextManager[None] = nullcontext()
    warnings = [notice for notice in model.summary.warnings if notice.code == "small_sample"]
    if recalibration := model.summary.recalibration:
        tested = apply_to(model, table, NewData(extrapolate=True, patient_id=recalibration.patient_id))
        resampler, rows = recalibration_resampler(tested, recalibration.method, work), tested.rows
    else:
        cohort = candidate_cohort(model, table)
        explained, rows = explaining_failure(cohort, "in one of the folds"), cohort.rows
        resampler = Resampler.of(cohort, recipe_of(model), work)
    y, patients = resampler.sample.y, resampler.sample.patients
    with explained:
        if plan.method == "bootstrap":
            return _bootstrap(resampler, rows, plan, threshold, warnings)
        singly = resampler.leave_one_out(threshold) if plan.method == "loocv" else None
        folded, folds = resampler.k_fold(plan.k, plan.repeats, plan.seed, for_auc=singly is not None)
    held_out = singly or folded
    judged = Judged(held_out.logits, y, patients, (folded.logits, folds))
    return _Trial(judged, rows, judged.metrics(threshold, pooled=singly is not None), held_out.tally, warnings)


def _bootstrap(resampler: Resampler, rows: Ints, plan: Plan, threshold: float, warnings: list[Notice]) -> _Trial:
    """Harrell's correction: how much better each resample's fit looks on that resample than on all the rows."""
    y, tally, gaps = resampler.sample.y, Counter[str](), []
    for count, logits in resampler.bootstrap(plan.replicates, plan.seed, tally):
        own, on_all = measure(logits.repeat(count), y.repeat(count), threshold), measure(logits, y, threshold)
        gaps.append({name: own[name] - on_all[name] for name in own})
    judged = Judged(resampler.logits[None], y, resampler.sample.patients)
    apparent, optimism = judged.metrics(threshold), mean_of(gaps)
    corrected = {name: apparent[name] - optimism[name] for name in apparent}
    corrected |= {name: float(np.clip(corrected[name], 0, 1)) for name in SHARES}
    return _Trial(judged, rows, corrected, tally, warnings, apparent, optimism)


def _rows(model: Model, trial: _Trial, threshold: float) -> list[Row]:
    labels, risks = model.outcome.labels, expit(trial.judged.logits[0])
    columns = (trial.rows + 1, trial.judged.y == 1, risks, above(risks, threshold))
    return [
        {"row": row, "observed": labels[observed], "probability": risk, "label": labels[called]}
        for row, observed, risk, called in zip(*map(np.ndarray.tolist, columns), strict=True)
    ]
