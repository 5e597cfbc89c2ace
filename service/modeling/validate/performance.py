"""Metrics, intervals and curves from log-odds that did not see their own outcomes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any, cast

import numpy as np

from service.modeling.spec.model import finite
from service.modeling.validate.answers import (
    Calibration,
    Confusion,
    CurveName,
    Curves,
    GroupPerformance,
    Intervals,
    Metrics,
)
from service.stats.arrays import Floats, Ints
from service.stats.metrics import curves
from service.stats.metrics.auc import auc, delong_interval, resampled_interval, within_fold_auc
from service.stats.metrics.calibration import (
    CalibrationCurve,
    calibration_intercept,
    calibration_intervals,
    calibration_slope,
)
from service.stats.metrics.measures import confusion, row_means, wilson_intervals
from service.stats.metrics.scored import Interval, ScoredRows
from service.stats.metrics.thresholds import Thresholds, choose_thresholds

MOST_STACKED_ROWS = 200_000
"""Calibration is fitted to as many repeats of k-fold together as make this many rows. More would add nothing."""


@dataclass(frozen=True, eq=False)
class KFoldLogits:
    """Each row's held-out log-odds and its fold, both (repeats, n)."""

    logits: Floats
    folds: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class ValidationSample:
    """Rows that a model is judged on. `y`, `weights`, `patients` and `expected_rate` are as in `ScoredRows`.

    New data have only `logits` (n,), and k-fold has only `k_fold`. Leave-one-out has both, because leaving out an
    event lowers that very row's risk: the AUC, the ROC curve and the calibration slope and curve would all suffer
    from that, and come from the stratified folds.
    """

    y: Floats
    logits: Floats | None = None
    k_fold: KFoldLogits | None = None
    weights: Floats | None = None
    patients: Ints | None = None
    expected_rate: float | None = None

    @cached_property
    def repeats(self) -> list[ScoredRows]:
        """The rows under each set of `logits`, or else of k-fold's."""
        sets = [self.logits] if self.logits is not None else self.k_fold.logits if self.k_fold else []
        return [self._scored(logits) for logits in sets]

    @property
    def first(self) -> ScoredRows:
        """What the confusion counts, the rows' risks and the curves by threshold are taken from."""
        return self.repeats[0]

    @property
    def n_patients(self) -> int:
        return len(self.y) if self.patients is None else int(np.count_nonzero(np.bincount(self.patients)))

    def take(self, rows: Ints) -> "ValidationSample":
        return ValidationSample(
            y=self.y[rows],
            logits=None if self.logits is None else self.logits[rows],
            k_fold=self.k_fold and KFoldLogits(self.k_fold.logits[:, rows], self.k_fold.folds[:, rows]),
            weights=None if self.weights is None else self.weights[rows],
            patients=None if self.patients is None else self.patients[rows],
        )

    def metrics(self, threshold: float) -> dict[str, float]:
        """NaN where one is undefined."""
        found = mean_of([row_means(scored, threshold) for scored in self.repeats])
        if self.k_fold:
            found["auc"] = within_fold_auc(self.k_fold.logits, self.y, self.k_fold.folds, self.weights)
        if self.logits is not None:
            found["auc_pooled" if self.k_fold else "auc"] = auc(self.logits, self.y, self.weights)
        found["calibration_slope"] = calibration_slope(self._stacked).value
        found["calibration_intercept"] = calibration_intercept(
            self._stacked if self.logits is None else self.first
        ).value
        return found | (self._smooth.errors() if self._smooth else {"ici": np.nan, "e90": np.nan})

    def intervals(self, metrics: dict[str, float], threshold: float) -> Intervals:
        found = wilson_intervals(metrics, self.first, threshold)
        if self.k_fold:
            return defined_intervals(found | {"auc": resampled_interval(metrics["auc"], self.first)})
        found["auc"] = delong_interval(metrics["auc"], self.first)
        return defined_intervals(found | calibration_intervals(self.first))

    def performance(self, threshold: float) -> GroupPerformance:
        metrics = self.metrics(threshold)
        return {
            "n_rows": len(self.y),
            "n_events": int(self.y.sum()),
            "metrics": defined(metrics),
            "intervals": self.intervals(metrics, threshold),
        }

    def confusion(self, threshold: float) -> Confusion:
        return cast(Confusion, confusion(self.first, threshold))

    def curves(self, wanted: Collection[CurveName], threshold: float) -> Curves:
        """The rows must hold both outcomes."""
        found = Curves()
        if not wanted:
            return found
        thresholds = choose_thresholds(self.first, threshold)
        if "roc" in wanted:
            found["roc"] = _listed(
                curves.mean_roc_curve(self.first, thresholds, self.k_fold.logits, self.k_fold.folds)
                if self.k_fold
                else curves.roc_curve(self.first, thresholds)
            )
            found["thresholds"] = _listed(curves.threshold_table(self.first, thresholds))
        if "calibration" in wanted and self._smooth:
            found["calibration"] = self._calibration(self._smooth, thresholds)
        if "decision_curve" in wanted:
            found["decision_curve"] = _listed(curves.decision_curve(self.first, thresholds))
        return found

    def _calibration(self, smooth: CalibrationCurve, thresholds: Thresholds) -> Calibration:
        histogram, scored = curves.risk_histogram(self.first, thresholds), self.first
        if self.k_fold and self.logits is not None:
            scored = smooth.rows
            thresholds = choose_thresholds(scored)
        return {
            "bins": _listed(curves.calibration_bins(scored, thresholds)),
            "curve": _listed(smooth.at(curves.curve_risks(scored, thresholds))),
            "histogram": _listed(histogram),
        }

    def _scored(self, logits: Floats) -> ScoredRows:
        return ScoredRows(logits, self.y, self.weights, self.patients, self.expected_rate)

    @cached_property
    def _stacked(self) -> ScoredRows:
        """The repeats of k-fold, one after the other, or else the rows as they are."""
        if not self.k_fold:
            return self.first
        logits = self.k_fold.logits[: max(MOST_STACKED_ROWS // len(self.y), 1)]
        once = self._scored(logits[0])
        if len(logits) == 1:
            return once
        return replace(once.take(np.tile(np.arange(len(self.y)), len(logits))), eta=logits.ravel())

    @cached_property
    def _smooth(self) -> CalibrationCurve | None:
        if not self.first.has_both_outcomes:
            return None
        return CalibrationCurve(self._stacked, repeats=len(self._stacked.y) // len(self.y))


def mean_of(measured: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over the resamples in which it is defined."""
    values = np.array([list(metrics.values()) for metrics in measured])
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)
    return dict(zip(measured[0], means.tolist(), strict=True))


def defined(metrics: Mapping[str, float]) -> Metrics:
    """With null in place of NaN and infinity."""
    return cast(Metrics, {name: finite(value) for name, value in metrics.items()})


def defined_intervals(intervals: Mapping[str, Interval]) -> Intervals:
    found = {
        name: (float(low), float(high)) if isfinite(low + high) else None for name, (low, high) in intervals.items()
    }
    return cast(Intervals, found)


def _listed(columns: curves.Columns) -> Any:
    """As one of the curves in `answers`, whose columns it has."""
    return {name: [value if isfinite(value) else None for value in own.tolist()] for name, own in columns.items()}
