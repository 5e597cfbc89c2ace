"""Whether a model still holds: who it is asked about, and how its predictions turned out, period by period."""

from datetime import date
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from service.errors import shown
from service.modeling.design.inputs import Categorical, Input
from service.modeling.spec.model import Model
from service.modeling.spec.notices import Notice
from service.modeling.validate.answers import Calibration, Intervals, Metrics
from service.modeling.validate.external import FEW_EVENTS
from service.modeling.validate.history import History
from service.modeling.validate.performance import ValidationSample, defined
from service.stats.arrays import Floats
from service.stats.fit.likelihood import expit

Period = Literal["day", "week", "month", "quarter", "year"]

MONTHS = {"month": 1, "quarter": 3, "year": 12}
LARGE_PSI = 0.1
"""By the usual rule of thumb, a population stability index below this is no change that matters."""
SMALL_P = 0.01
"""The index alone is large in any small sample, so a test must agree. It is strict, as there is one for each input."""
ENOUGH_OUTCOMES = 0.8
"""With outcomes for a smaller share of the predictions, the metrics may depend on which ones were reported."""
IDEALS: dict[Literal["calibration_intercept", "calibration_slope"], int] = {
    "calibration_intercept": 0,
    "calibration_slope": 1,
}


class Drift(TypedDict):
    """`shares` and `training_shares` are by level, or between the `cuts` in the model's `inputs`.

    `psi` is the population stability index. It and its test are null for an imported equation.
    """

    column: str
    n_missing: int
    n_extrapolated: int
    shares: list[float] | None
    training_shares: list[float] | None
    psi: float | None
    p_value: float | None
    drifted: bool | None


class MonitoringSummary(TypedDict):
    """`metrics` and `intervals` are of the predictions that have an outcome, at the model's threshold."""

    n_predictions: int
    n_subjects: int
    n_outcomes: int
    n_events: int
    mean_probability: float | None
    drift: list[Drift]
    metrics: Metrics | None
    intervals: Intervals | None


class PeriodSummary(MonitoringSummary):
    start: date


class MonitoringResult(MonitoringSummary):
    calibration: Calibration | None
    periods: list[PeriodSummary]
    warnings: list[Notice]


def monitor(model: Model, history: History, period: Period) -> MonitoringResult:
    """`history` is in order of time. A period without predictions is left out."""
    starts, first_rows = np.unique(period_starts(history.days, period), return_index=True)
    parts = np.split(np.arange(len(history.y)), first_rows)[1:]
    periods: list[PeriodSummary] = [
        {"start": start, **_summary(model, history.take(rows))}
        for start, rows in zip(starts.tolist(), parts, strict=True)
    ]
    whole = _summary(model, history)
    has_both = 0 < whole["n_events"] < whole["n_outcomes"]
    curves = _sample(history.with_outcomes()).curves(["calibration"] if has_both else [], model.summary.threshold)
    return {**whole, "calibration": curves.get("calibration"), "periods": periods, "warnings": _warnings(whole)}


def period_starts(days: NDArray[np.datetime64], period: Period) -> NDArray[np.datetime64]:
    if period in MONTHS:
        months = days.astype("M8[M]").astype(np.int64)
        return (months - months % MONTHS[period]).astype("M8[M]").astype("M8[D]")
    return np.busday_offset(days, 0, "backward", weekmask="Mon") if period == "week" else days


def _summary(model: Model, history: History) -> MonitoringSummary:
    known, threshold = history.with_outcomes(), model.summary.threshold
    metrics = intervals = None
    if len(known.y):
        sample = _sample(known)
        measured = sample.metrics(threshold)
        metrics, intervals = defined(measured), sample.intervals(measured, threshold)
    visits = np.unique(history.subjects, return_counts=True)[1]
    # Kish's design effect, as if a subject's values never changed: repeated visits are no evidence of drift.
    repetition = float(visits @ visits / visits.sum()) if len(visits) else 1.0
    return MonitoringSummary(
        n_predictions=len(history.y),
        n_subjects=len(visits),
        n_outcomes=len(known.y),
        n_events=int(known.y.sum()),
        mean_probability=float(expit(history.logits).mean()) if len(history.y) else None,
        drift=[
            _drift(predictor, values, repetition, model.summary.n_rows)
            for predictor, values in zip(model.design.inputs, history.values, strict=True)
        ],
        metrics=metrics,
        intervals=intervals,
    )


def _sample(known: History) -> ValidationSample:
    return ValidationSample(y=known.y, logits=known.logits, patients=known.clusters())


def _drift(predictor: Input, values: Floats, repetition: float, n_training: int | None) -> Drift:
    """PSI = Σ (now − before) log(now / before) over the groups, and Pearson's χ² between the two samples."""
    from scipy.special import chdtrc

    present, (_, low, high, _) = values[~np.isnan(values)], predictor.limits
    found = Drift(
        column=predictor.name,
        n_missing=len(values) - len(present),
        n_extrapolated=int(((present < low) | (present > high)).sum()),
        shares=None,
        training_shares=predictor.shares or None,
        psi=None,
        p_value=None,
        drifted=None,
    )
    if not (len(present) and predictor.shares and n_training):
        return found
    groups = present.astype(np.intp) if isinstance(predictor, Categorical) else np.searchsorted(predictor.cuts, present)
    counts, before = np.bincount(groups, minlength=len(predictor.shares)), np.array(predictor.shares)
    n, shares = len(present), counts / len(present)
    # An empty group gets half a patient, or the few that it would be expected to hold, so that the index is finite.
    now = np.where(counts > 0, shares, np.minimum(0.5 / n, before))
    psi = float((now - before) @ np.log(now / before))
    pooled = (shares * n / repetition + before * n_training) / (n / repetition + n_training)
    chi2 = float(((shares - before) ** 2 / pooled).sum()) / (repetition / n + 1 / n_training)
    p_value = float(chdtrc(len(before) - 1, chi2))
    found.update({"shares": shares.tolist(), "psi": psi, "p_value": p_value})
    found["drifted"] = psi > LARGE_PSI and p_value < SMALL_P
    return found


def _warnings(whole: MonitoringSummary) -> list[Notice]:
    notices = [
        Notice(code="drift", column=name, detail=f"{shown(name)} is not distributed as it was in the training data.")
        for name in (drift["column"] for drift in whole["drift"] if drift["drifted"])
    ]
    n, n_outcomes, intervals = whole["n_predictions"], whole["n_outcomes"], whole["intervals"]
    if intervals is None:
        return notices
    if n_outcomes < ENOUGH_OUTCOMES * n:
        detail = f"Only {n_outcomes} of {n} predictions have an outcome. If events are reported sooner or more often "
        notices.append(Notice(code="outcomes_missing", detail=detail + "than non-events, the metrics are biased."))
    if (rarer := min(whole["n_events"], n_outcomes - whole["n_events"])) < FEW_EVENTS:
        detail = f"The rarer outcome has been reported {rarer} times. Judging a model needs about {FEW_EVENTS}."
        notices.append(Notice(code="small_sample", detail=detail))
    for metric, ideal in IDEALS.items():
        if (interval := intervals[metric]) and not interval[0] <= ideal <= interval[1]:
            detail = f"The interval of `{metric}` excludes {ideal}. Consider recalibrating on these predictions."
            notices.append(Notice(code="miscalibrated", detail=detail))
    return notices
