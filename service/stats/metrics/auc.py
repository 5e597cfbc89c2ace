"""The area under the ROC curve, and its intervals."""

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.fit.likelihood import Z95


def ranking(eta: Floats) -> Floats:
    """Log-odds rounded so that equal patients tie, whatever order their sums were taken in."""
    return np.clip(eta, -700, 700).round(9)


def auc(eta: Floats, y: Floats) -> float:
    """The chance that an event outranks a non-event, with a tie as one half. NaN without both classes."""
    scores, is_event = ranking(eta), y == 1
    events, others = np.sort(scores.compress(is_event)), np.sort(scores.compress(~is_event))
    return float(_below(others, events).mean() / len(others)) if len(events) and len(others) else np.nan


def within_fold_auc(eta: Floats, y: Floats, folds: Ints) -> float:
    """The mean AUC of the folds that hold both classes. `eta` and `folds` are (repeats, n)."""
    width = int(folds.max()) + 1
    folds = folds + width * np.arange(len(folds))[:, None]
    # Spaced apart, all folds rank in one sort.
    scores, is_event = ranking(eta) + 2048.0 * folds, y == 1
    events, others = (np.sort(scores.compress(chosen, axis=1), axis=None) for chosen in (is_event, ~is_event))
    of_event, of_other = (np.rint(sorted_scores / 2048).astype(np.intp) for sorted_scores in (events, others))
    n_events, n_others = (np.bincount(fold, minlength=width * len(folds)) for fold in (of_event, of_other))
    wins = np.bincount(of_event, _below(others, events), len(n_events)) - n_events * (n_others.cumsum() - n_others)
    pairs = n_events * n_others
    return float((wins[pairs > 0] / pairs[pairs > 0]).mean()) if pairs.any() else np.nan


def delong_interval(eta: Floats, y: Floats, patients: Ints | None) -> tuple[float, float]:
    """For a model that has not seen these rows (DeLong et al. 1988; by patient, Obuchowski 1997)."""
    area, spread = auc(eta, y), _delong_variance(eta, y, patients)
    if not spread > 0:
        return _score_interval(area, y, 1.0, refitted=False)
    return max(area - Z95 * spread**0.5, 0.0), min(area + Z95 * spread**0.5, 1.0)


def resampled_interval(
    area: float, eta: Floats, y: Floats, patients: Ints | None, optimism: float = 0.0
) -> tuple[float, float]:
    """For an AUC estimated by refitting on these same rows. `eta` serves only to measure clustering.

    `optimism` is what the bootstrap took off to give `area`. Where that was most of the apparent gain over one half,
    it took off too little, so the interval lies lower.
    """
    design_effect = 1.0
    if patients is not None and np.isfinite(area):
        # An overfitted model's ranks understate the clustering, so the outcome's own is the least allowed.
        residual = y - y.mean()
        design_effect = max((np.bincount(patients, residual) ** 2).sum() / (residual @ residual), 1)
        if (independent := _delong_variance(eta, y, None)) > 0:
            design_effect = max(design_effect, _delong_variance(eta, y, patients) / independent)
    left_over = 0.45 * optimism**2 / (optimism + max(area - 0.5, 0)) if optimism > 0 else 0.0
    low, high = _score_interval(area - left_over, y, design_effect, refitted=True)
    return low, max(high, min(area, 1.0))


def _below(ordered: Floats, scores: Floats) -> Floats:
    """How many of `ordered` lie below each score, with a tie as one half."""
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2


def _delong_variance(eta: Floats, y: Floats, patients: Ints | None) -> float:
    order = np.argsort(eta)
    scores, is_event = ranking(eta[order]), y[order] == 1
    events, others = scores[is_event], scores[~is_event]
    if min(len(events), len(others)) < 2:
        return np.nan
    influence = np.empty(len(y))
    for chosen, placement in (
        (is_event, _below(others, events) / len(others)),
        (~is_event, -_below(events, others) / len(events)),
    ):
        influence[chosen] = (placement - placement.mean()) / np.sqrt(len(placement) * (len(placement) - 1.0))
    summed = influence if patients is None else np.bincount(patients[order], influence)
    return float(summed @ summed)


def _score_interval(area: float, y: Floats, design_effect: float, refitted: bool) -> tuple[float, float]:
    """Every true AUC from which `area` is within 1.96 standard errors (Newcombe 2006, after Hanley and McNeil).

    Refitting doubles the variance when there is no signal, since folds then rank by each other's noise.
    That fades as the true AUC stands clear of one half.
    """
    if np.isnan(area):
        return np.nan, np.nan
    area, pairs = min(max(area, 0), 1), y.sum() * (len(y) - y.sum())

    def spread(true: Floats) -> Floats:
        shape = (1 - true) / (2 - true) + true / (1 + true)
        plain: Floats = design_effect * true * (1 - true) * (1 + (len(y) / 2 - 1) * shape) / pairs
        return plain * (1 + refitted * 1.2 * plain / (plain + ((true - 0.5) / 4) ** 2))

    steps = np.linspace(0, 1, 2001) ** 2
    candidates = np.r_[area - area * steps, area + (1 - area) * steps]
    inside = candidates[(candidates - area) ** 2 <= Z95**2 * spread(candidates)]
    return float(inside.min()), float(inside.max())
