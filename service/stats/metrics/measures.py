"""How well predicted log-odds match observed outcomes. Every measure is weighted. What is undefined is NaN."""

import numpy as np

from service.stats.arrays import Bools, Floats
from service.stats.fit.likelihood import Z95, losses
from service.stats.metrics.auc import auc
from service.stats.metrics.calibration import calibration_intercept, calibration_slope, observed_expected
from service.stats.metrics.scored import NO_INTERVAL, Interval, ScoredRows

TIE = 1e-12
"""A risk within this share of a threshold equals it but for rounding."""


def above(risk: Floats, threshold: float) -> Bools:
    """The label is the event only strictly above the threshold."""
    return risk > threshold * (1 + TIE)


def confusion(scored: ScoredRows, threshold: float) -> dict[str, float]:
    """The true and false positives and negatives: counts of rows, or sums of their weights."""
    called, is_event = above(scored.risk, threshold), scored.is_event
    cells = {"tp": called & is_event, "fp": called & ~is_event, "tn": ~called & ~is_event, "fn": ~called & is_event}
    return {name: scored.count(rows) for name, rows in cells.items()}


def row_losses(scored: ScoredRows) -> dict[str, Floats]:
    """(n,) each: the squared error (μ − y)², and the negative log-likelihood."""
    return {"brier": (scored.risk - scored.y) ** 2, "log_loss": losses(scored.eta, scored.y)}


def row_means(scored: ScoredRows, threshold: float) -> dict[str, float]:
    """The measures that are means over rows, or ratios of such means. They need neither ranks nor a fit."""
    is_right, denominators = _classified(scored, threshold)
    return {
        **{name: _share(scored, is_right, among) for name, among in denominators.items()},
        **{name: scored.mean(loss) for name, loss in row_losses(scored).items()},
        "observed_expected": observed_expected(scored),
    }


def measure(scored: ScoredRows, threshold: float) -> dict[str, float]:
    """The `row_means`, the AUC, and the calibration slope and intercept."""
    return row_means(scored, threshold) | {
        "auc": auc(scored.eta, scored.y, scored.weights),
        "calibration_slope": calibration_slope(scored).value,
        "calibration_intercept": calibration_intercept(scored).value,
    }


def wilson_intervals(metrics: dict[str, float], scored: ScoredRows, threshold: float) -> dict[str, Interval]:
    """Round accuracy, sensitivity, specificity and the predictive values, as `metrics` has them."""
    is_right, denominators = _classified(scored, threshold)
    return {
        name: _wilson(metrics[name], _n_independent(scored, is_right, among)) for name, among in denominators.items()
    }


def _classified(scored: ScoredRows, threshold: float) -> tuple[Bools, dict[str, Bools]]:
    """Which rows get the right label, and among which rows each measure is the share of those."""
    called, is_event = above(scored.risk, threshold), scored.is_event
    return called == is_event, {
        "accuracy": np.ones_like(called),
        "sensitivity": is_event,
        "specificity": ~is_event,
        "ppv": called,
        "npv": ~called,
    }


def _share(scored: ScoredRows, hits: Bools, among: Bools) -> float:
    return scored.count(hits & among) / (scored.count(among) or np.nan)


def _n_independent(scored: ScoredRows, hits: Bools, among: Bools) -> float:
    """How many independent rows of equal weight would give the share p of `hits` its variance: p(1 − p) / variance.

    It is at most Kish's number of rows, since a variance that is estimated from few rows can be far too small.
    """
    n_rows = scored.n_effective(among)
    if not n_rows or (scored.patients is None and scored.weights is None):
        return n_rows
    n_patients = n_rows if scored.patients is None else len(np.unique(scored.patients[among]))
    share = _share(scored, hits, among)
    variance = scored.variance(scored.weighted(among * (hits - share)) / scored.count(among))
    return min(n_rows, share * (1 - share) / variance if 0 < share < 1 < n_patients and variance > 0 else n_patients)


def _wilson(share: float, n: float) -> Interval:
    """(p + z²/2n ± z √(p(1 − p)/n + z²/4n²)) / (1 + z²/n), for a share p of n rows (Wilson 1927)."""
    if not n or np.isnan(share):
        return NO_INTERVAL
    share, shrinkage = min(max(share, 0), 1), 1 + Z95**2 / n
    centre = (share + Z95**2 / (2 * n)) / shrinkage
    half_width = Z95 * (share * (1 - share) / n + Z95**2 / (4 * n * n)) ** 0.5 / shrinkage
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)
