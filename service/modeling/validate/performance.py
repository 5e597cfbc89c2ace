"""Metrics, intervals and curves from log-odds that did not see their own outcomes."""

from dataclasses import dataclass
from typing import Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from service.errors import Unusable, shown
from service.modeling.design.learning import sorted_levels
from service.modeling.spec.model import finite
from service.stats.arrays import Floats, Ints
from service.stats.fit.likelihood import Sample
from service.stats.metrics import curves
from service.stats.metrics.auc import delong_interval, resampled_interval, within_fold_auc
from service.stats.metrics.measures import calibration_intervals, measure, wilson_intervals
from service.tables.table import Column, Labels, Numbers

Section = Literal["roc", "calibration", "decision_curve"]
Metrics = dict[str, float | None]
Intervals = dict[str, tuple[float, float] | None]
Curve = dict[str, list[float | None]]

MOST_GROUPS = 50
MOST_CODES = 10


class Confusion(TypedDict):
    tp: int
    fp: int
    tn: int
    fn: int


class Calibration(TypedDict):
    """Groups of rows by risk, and a smooth curve with its band."""

    bins: Curve
    curve: Curve


class Sections(TypedDict):
    roc: NotRequired[Curve]
    thresholds: NotRequired[Curve]
    calibration: NotRequired[Calibration]
    decision_curve: NotRequired[Curve]


class Subgroup(TypedDict):
    level: str | None
    n_rows: int
    n_events: int
    metrics: Metrics
    intervals: Intervals


@dataclass(frozen=True, eq=False)
class Judged:
    """`logits` is (repeats, n). `ranked` holds the log-odds and folds for a within-fold AUC, if there was refitting."""

    logits: Floats
    y: Floats
    patients: Ints | None = None
    ranked: tuple[Floats, Ints] | None = None

    def take(self, rows: Ints) -> "Judged":
        patients = None if self.patients is None else self.patients[rows]
        ranked = None if self.ranked is None else (self.ranked[0][:, rows], self.ranked[1][:, rows])
        return Judged(self.logits[:, rows], self.y[rows], patients, ranked)

    def metrics(self, threshold: float, pooled: bool = False) -> dict[str, float]:
        """The means over the repeats. `pooled` adds the AUC of all held-out risks taken together."""
        found = mean_of([measure(logits, self.y, threshold) for logits in self.logits])
        if pooled:
            found["auc_pooled"] = found["auc"]
        if self.ranked:
            found["auc"] = within_fold_auc(self.ranked[0], self.y, self.ranked[1])
        return found

    def intervals(self, metrics: dict[str, float], threshold: float, refitted: bool, optimism: float = 0) -> Intervals:
        logits, y, patients = self.logits[0], self.y, self.patients
        found = wilson_intervals(metrics, logits, y, threshold, patients)
        if refitted:
            found["auc"] = resampled_interval(metrics["auc"], logits, y, patients, optimism)
        else:
            found |= {"auc": delong_interval(logits, y, patients), **calibration_intervals(logits, y, patients)}
        return {
            name: (float(low), float(high)) if np.isfinite(low + high) else None for name, (low, high) in found.items()
        }

    def sections(self, wanted: list[Section]) -> Sections:
        logits, y, found = self.logits[0], self.y, Sections()
        if "roc" in wanted:
            found["roc"] = _listed(curves.roc_curve(logits, y))
            found["thresholds"] = _listed(curves.threshold_table(logits, y))
        if "calibration" in wanted:
            smooth = curves.calibration_curve(logits, Sample(x=logits[:, None], y=y, patients=self.patients))
            found["calibration"] = {"bins": _listed(curves.calibration_bins(logits, y)), "curve": _listed(smooth)}
        if "decision_curve" in wanted:
            found["decision_curve"] = _listed(curves.decision_curve(logits, y))
        return found

    def subgroup(self, level: str | None, rows: Ints, threshold: float) -> Subgroup:
        part = self.take(rows)
        metrics = part.metrics(threshold)
        intervals = part.intervals(metrics, threshold, refitted=self.ranked is not None)
        n_events = int(part.y.sum())
        return Subgroup(level=level, n_rows=len(rows), n_events=n_events, metrics=defined(metrics), intervals=intervals)


def groups_of(column: Column, rows: Ints) -> dict[str | None, Ints]:
    """Positions within `rows` by level or, for a measurement, by quartile. Missing values are a group too."""
    labels = _quartiles(column, rows) if isinstance(column, Numbers) else column
    if len(labels.levels) > min(MOST_GROUPS, max(len(rows) // 2, 2)):
        detail = f"{shown(column.name)} has {len(labels.levels)} values, too many for `subgroups`."
        raise Unusable("too_many_groups", detail)
    levels = labels.levels if isinstance(column, Numbers) else sorted_levels(labels.levels)
    codes, index = labels.codes[rows], [*((level, labels.levels.index(level)) for level in levels), (None, -1)]
    return {level: found for level, code in index if len(found := np.flatnonzero(codes == code))}


def mean_of(measured: list[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over the resamples in which it is defined."""
    values = np.array([list(metrics.values()) for metrics in measured])
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)
    return dict(zip(measured[0], means.tolist(), strict=True))


def defined(metrics: dict[str, float]) -> Metrics:
    return {name: finite(value) for name, value in metrics.items()}


def _listed(curve: dict[str, Floats]) -> Curve:
    return {name: [finite(value) for value in values.tolist()] for name, values in curve.items()}


def _quartiles(column: Numbers, rows: Ints) -> Labels:
    values = column.values[rows][~column.missing[rows]]
    if len(np.unique(values)) <= MOST_CODES:
        return column.as_labels()
    cuts = np.unique(np.quantile(values, [0.25, 0.5, 0.75]))
    ends = [f"{cut:.6g}" for cut in cuts]
    levels = [f"≤ {ends[0]}", *map("{} to {}".format, ends, ends[1:]), f"> {ends[-1]}"]
    codes = np.where(column.missing, -1, cuts.searchsorted(column.values)).astype(np.int32)
    return Labels(column.name, codes, levels)
