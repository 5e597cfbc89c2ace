"""What a forest plot shows: of odds ratios, or of centres. It is drawn as a picture, and in the report as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, inf, log
from typing import Literal

import numpy as np
from matplotlib.ticker import MaxNLocator

from service.modeling.spec.model import Model
from service.modeling.validate.answers import Limits95
from service.modeling.validate.centres import PooledMetric
from service.modeling.validate.evaluation import EvaluationResult
from service.reports.contrasts import contrasts
from service.reports.names import event_of, label_of
from service.reports.rare_levels import has_rare_levels
from service.reports.text import ABSENT, figure, fixed, isolated, ratio, sentences

RowKind = Literal["single", "pooled", "prediction"]

MOST_ODDS_RATIOS = 30
MOST_CENTRES = 60
WIDEST_LOG = log(1e4)
LARGEST_LOG = 700
"""Beyond this, exp overflows."""
LOG_TICKS = {
    0.35: np.arange(0.7, 1.45, 0.1),
    0.9: np.array([0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5]),
    1.6: np.array([0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3, 4]),
    4.5: np.outer([0.01, 0.1, 1, 10], [1, 2, 5]).ravel(),
    6.5: np.outer([0.001, 0.01, 0.1, 1, 10, 100], [1, 3]).ravel(),
    10.0: 10.0 ** np.arange(-4, 5),
    inf: 100.0 ** np.arange(-2, 3),
}
"""By the widest span of the axis, in natural logarithms, that they suit."""


@dataclass(frozen=True)
class Scale:
    """An axis. `reference` is marked and `limits` are never passed, both after any logarithm."""

    name: str
    reference: float | None
    limits: tuple[float, float]
    is_log: bool = False


ODDS_RATIOS = Scale("Odds ratio", 0, (-WIDEST_LOG, WIDEST_LOG), is_log=True)
CENTRE_SCALES: dict[PooledMetric, Scale] = {
    "auc": Scale("AUC", None, (0, 1)),
    "calibration_slope": Scale("Calibration slope", 1, (-1, 4)),
    "calibration_intercept": Scale("Calibration intercept", 0, (-4, 4)),
    "observed_expected": Scale("Observed ÷ expected", 0, (-log(20), log(20)), is_log=True),
}


@dataclass(frozen=True)
class ForestRow:
    """`estimate` and `limits` are on the axis's scale."""

    label: str
    estimate: float | None
    limits: Limits95
    kind: RowKind = "single"


@dataclass(frozen=True)
class Forest:
    title: str
    note: str
    scale: Scale
    rows: list[ForestRow]

    @property
    def span(self) -> tuple[float, float]:
        """The ends of the axis."""
        values = [value for row in self.rows for value in (row.estimate, *(row.limits or ())) if value is not None]
        if (reference := self.scale.reference) is not None:
            values += [reference - 0.11, reference + 0.1]
        inside = np.clip(values or self.scale.limits, *self.scale.limits)
        margin = max(0.05 * np.ptp(inside), 0.005)
        return float(inside.min() - margin), float(inside.max() + margin)

    @property
    def ticks(self) -> dict[float, str]:
        left, right = self.span
        if self.scale.is_log:
            values = next(ticks for widest, ticks in LOG_TICKS.items() if right - left < widest)
            places = np.log(values)
        else:
            values = places = np.round(MaxNLocator(5, steps=[1, 2, 5]).tick_values(left, right), 9)
        return {place: figure(value) for place, value in zip(places, values, strict=True) if left <= place <= right}

    def clipped(self, value: float) -> float:
        """Where a value is drawn. One beyond the scale's limits is drawn at them, as an arrow."""
        return min(max(value, self.scale.limits[0]), self.scale.limits[1])

    def figures(self, row: ForestRow) -> tuple[str, str]:
        """The estimate and the interval as text. Either may be empty."""
        shown: Callable[[float], str] = _as_ratio if self.scale.is_log else fixed
        interval = " to ".join(map(shown, row.limits or ()))
        if row.kind == "prediction":
            return interval or ABSENT, ""
        return ABSENT if row.estimate is None else shown(row.estimate), interval and f"({interval})"


def odds_ratio_forest(model: Model) -> Forest | None:
    """None if no input can be varied."""
    if not (every := contrasts(model)):
        return None
    strongest = sorted(range(len(every)), key=lambda k: -every[k].strength)[:MOST_ODDS_RATIOS]
    rows = [ForestRow(every[k].label, every[k].estimate, every[k].limits) for k in sorted(strongest)]
    note = {
        f"Above 1, {event_of(model)} is more likely.": True,
        "Each is adjusted for the others.": len(model.design.names) > 1,
        "Bars are 95% intervals.": model.spread is not None,
        "This model has no intervals.": model.spread is None,
        "Levels of fewer than 10 patients are left out.": has_rare_levels(model),
        f"These are the {len(rows)} strongest of {len(every)}.": len(rows) < len(every),
    }
    return Forest("Odds ratios", sentences(note), ODDS_RATIOS, rows)


def centre_forest(model: Model, result: EvaluationResult, metric: PooledMetric) -> Forest:
    """Each centre under a model that was developed without it, then the pooled value and the prediction interval."""
    scale, every = CENTRE_SCALES[metric], result["centres"]
    largest = sorted(range(len(every)), key=lambda k: -every[k]["n_rows"])[:MOST_CENTRES]

    def row(label: str, estimate: float | None, limits: Limits95, kind: RowKind = "single") -> ForestRow:
        if scale.is_log:
            estimate = log(estimate) if estimate else None
            limits = (log(limits[0]), log(limits[1])) if limits and limits[0] > 0 else None
        return ForestRow(label, estimate, limits, kind)

    rows = [
        row(
            f"{isolated(centre['centre'])}{'' if metric in centre['pooled'] else '*'} "
            f"({centre['n_events']:,} / {centre['n_rows']:,})",
            centre["metrics"][metric],
            centre["intervals"].get(metric),
        )
        for centre in (every[k] for k in sorted(largest))
    ]
    rows.append(row("Pooled", result["metrics"][metric], result["intervals"].get(metric), "pooled"))
    rows.append(row("Expected in a new centre", None, result["prediction_intervals"].get(metric), "prediction"))
    note = {
        f"Predicting {event_of(model)}.": True,
        "Each centre (events / rows) was judged by a model developed on the others.": True,
        "Bars are 95% intervals, and the last is the prediction interval.": True,
        "* Not in the pool.": any(metric not in every[k]["pooled"] for k in largest),
        f"These are the {len(largest)} largest of {len(every)} centres.": len(largest) < len(every),
    }
    return Forest(f"{scale.name} by {label_of(model, result['centre'])}", sentences(note), scale, rows)


def _as_ratio(logarithm: float) -> str:
    return ratio(exp(logarithm) if logarithm < LARGEST_LOG else inf)
