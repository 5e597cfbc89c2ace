"""The metrics, intervals and curves in every answer about performance. What is undefined is null."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

CurveName = Literal["roc", "calibration", "decision_curve"]
Limits95 = tuple[float, float] | None
Series = list[float | None]


class Metrics(TypedDict):
    """The first five are at the threshold. `auc_pooled` ranks all leave-one-out risks together, and is too low."""

    accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    ppv: float | None
    npv: float | None
    brier: float | None
    log_loss: float | None
    auc: float | None
    auc_pooled: NotRequired[float | None]
    calibration_slope: float | None
    calibration_intercept: float | None
    observed_expected: float | None
    ici: NotRequired[float | None]
    e90: NotRequired[float | None]


class Intervals(TypedDict, total=False):
    """95% intervals, for the metrics that have one under the method."""

    accuracy: Limits95
    sensitivity: Limits95
    specificity: Limits95
    ppv: Limits95
    npv: Limits95
    auc: Limits95
    calibration_slope: Limits95
    calibration_intercept: Limits95
    observed_expected: Limits95


class Confusion(TypedDict):
    """Counts of rows. Under `weights` or `follow_up` they are sums of weights, which add up to about `n_rows`."""

    tp: int | float
    fp: int | float
    tn: int | float
    fn: int | float


class RocCurve(TypedDict):
    """From everybody called an event to nobody. Under cross-validation it is the mean of the folds' curves."""

    threshold: Series
    sensitivity: Series
    specificity: Series


class ThresholdTable(TypedDict):
    threshold: Series
    share_called: Series
    sensitivity: Series
    specificity: Series
    ppv: Series
    npv: Series


class DecisionCurve(TypedDict):
    """Net benefit per patient, of acting on the model and of treating everybody. That of treating nobody is 0."""

    threshold: Series
    net_benefit: Series
    treat_all: Series


class CalibrationBins(TypedDict):
    """Up to ten groups of `n` rows by risk, with their mean risk and their event rate."""

    n: Series
    predicted: Series
    observed: Series


class SmoothCalibration(TypedDict):
    """The event rate at each predicted risk, with its 95% band."""

    predicted: Series
    observed: Series
    lower: Series
    upper: Series


class RiskHistogram(TypedDict):
    """`n` rows have a risk above `lower` and up to `upper`. `events` and `others` are shares of all patients."""

    lower: Series
    upper: Series
    n: Series
    events: Series
    others: Series


class Calibration(TypedDict):
    bins: CalibrationBins
    curve: SmoothCalibration
    histogram: NotRequired[RiskHistogram]


class Curves(TypedDict):
    """No step of a curve stands for fewer than ten patients, so a small sample has few thresholds."""

    roc: NotRequired[RocCurve]
    thresholds: NotRequired[ThresholdTable]
    calibration: NotRequired[Calibration]
    decision_curve: NotRequired[DecisionCurve]


class GroupPerformance(TypedDict):
    """The counts are of rows, whatever their weights."""

    n_rows: int
    n_events: int
    metrics: Metrics
    intervals: Intervals


class FoldCounts(TypedDict):
    """The method's own fits: how many, how many took Firth's estimate, and how many lacked a level."""

    n: int
    firth: int
    unseen_level: int
