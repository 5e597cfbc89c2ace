"""Take the optimism out of a model's performance on its own rows (Harrell et al. 1996)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from service.modeling.validate.answers import Intervals
from service.modeling.validate.performance import ValidationSample, defined_intervals, mean_of
from service.modeling.validate.resampling import Resampler
from service.stats.arrays import Floats
from service.stats.metrics.auc import resampled_interval
from service.stats.metrics.measures import measure, wilson_intervals
from service.stats.metrics.scored import ScoredRows

SHARES = ("accuracy", "sensitivity", "specificity", "ppv", "npv", "brier", "auc")
"""These lie between 0 and 1."""

STEEPEST_TUNED_SLOPE = 3.0
"""Above this apparent slope, tuning has shrunk the model to little more than the event rate. In simulation no summary
of the resamples then came near the slope on fresh patients: see benchmarks/ridge_slope.py."""


@dataclass(frozen=True, eq=False)
class OptimismCorrected:
    """`metrics` is `apparent` less `optimism`. `sample` has the apparent log-odds, and `tally` counts the resamples."""

    sample: ValidationSample
    metrics: dict[str, float]
    intervals: Intervals
    apparent: dict[str, float]
    optimism: dict[str, float]
    tally: Counter[str]


def optimism_corrected(resampler: Resampler, replicates: int, seed: int, threshold: float) -> OptimismCorrected:
    """The optimism is the mean of how much better each resample's model looks on that resample than on all rows."""
    y, weights, tally = resampler.sample.y, resampler.sample.weights, Counter[str]()
    gaps, slopes = [], []
    for count, logits in resampler.bootstrap(replicates, seed, tally):
        drawn = ScoredRows(logits.repeat(count), y.repeat(count), None if weights is None else weights.repeat(count))
        on_drawn, on_all = measure(drawn, threshold), measure(ScoredRows(logits, y, weights), threshold)
        gaps.append({name: on_drawn[name] - on_all[name] for name in on_all})
        slopes.append([on_drawn["calibration_slope"], on_all["calibration_slope"], logits.var()])

    sample = ValidationSample(y=y, logits=resampler.logits, weights=weights, patients=resampler.sample.patients)
    apparent, optimism = measure(sample.first, threshold), mean_of(gaps)
    if resampler.procedure.estimator.takes_penalty:
        slope = apparent["calibration_slope"]
        is_nearly_empty = resampler.procedure.is_tuned and slope > STEEPEST_TUNED_SLOPE
        optimism["calibration_slope"] = np.nan if is_nearly_empty else slope * (1 - _share_that_holds(np.array(slopes)))
    metrics = {name: apparent[name] - optimism[name] for name in apparent}
    metrics |= {name: float(np.clip(metrics[name], 0, 1)) for name in SHARES}
    intervals = wilson_intervals(metrics, sample.first, threshold)
    intervals["auc"] = resampled_interval(metrics["auc"], sample.first, optimism["auc"])
    return OptimismCorrected(sample, metrics, defined_intervals(intervals), apparent, optimism, tally)


def _share_that_holds(slopes: Floats) -> float:
    """How much of a penalised model's slope on its own rows is still there on others.

    `slopes` is (resamples, 3): the slope b on the resample, b′ on all rows, and the variance v of the log-odds.
    A resample that shrinks its model to almost nothing has slopes in the hundreds, which would carry off a mean of
    differences. In Σ vb′ / Σ vb, a ratio of covariances with the outcome, it counts for almost nothing.
    """
    on_drawn, on_all, variance = slopes[np.isfinite(slopes).all(axis=1)].T
    return float(variance @ on_all / total) if (total := variance @ on_drawn) > 0 else np.nan
