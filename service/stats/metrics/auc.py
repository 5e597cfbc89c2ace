"""The area under the ROC curve, and its intervals.

With events i, non-events j and weights w, AUC = Σ wᵢwⱼ ([ηᵢ > ηⱼ] + ½ [ηᵢ = ηⱼ]) / (Σ wᵢ · Σ wⱼ).
"""

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.fit.likelihood import Z95
from service.stats.metrics.scored import NO_INTERVAL, Interval, ScoredRows

RANKED_DECIMALS = 9
"""Equal patients' log-odds can differ near 1e-15 with the order of a sum. Rounded to this, they tie."""
LARGEST_LOGIT = 700.0
"""Beyond it a risk is 0 or 1 in floating point."""
FOLD_SPACING = 2048.0
"""Wider than all log-odds. Each fold is moved by this much more than the last, so that one sort ranks every fold."""

# These three were chosen for coverage in simulation: see benchmarks/coverage.py and docs/measures.md.
REFITTING_VARIANCE = 1.2
"""The share by which refitting raises the variance when there is no signal."""
REFITTING_FADES = 4.0
"""Half of that is gone when the true AUC lies this many standard errors above one half."""
OPTIMISM_LEFT = 0.45
"""The share of its optimism that the bootstrap fails to take off when there is no signal."""

SEARCH_STEPS = np.linspace(0, 1, 2001) ** 2
"""Where an interval's limit is looked for, as a share of the way to 0 or 1: finely near the estimate."""


def ranking(eta: Floats) -> Floats:
    """Log-odds as they are ranked."""
    return np.clip(eta, -LARGEST_LOGIT, LARGEST_LOGIT).round(RANKED_DECIMALS)


def auc(eta: Floats, y: Floats, weights: Floats | None = None) -> float:
    """The chance that an event outranks a non-event. All arrays are (n,). NaN without both outcomes."""
    scores, is_event = ranking(eta), y == 1
    events, event_weights = _in_order(scores, is_event, weights)
    others, other_weights = _in_order(scores, ~is_event, weights)
    if not (len(events) and len(others)):
        return np.nan
    return float(np.average(_share_below(others, other_weights, events), weights=event_weights))


def within_fold_auc(eta: Floats, y: Floats, folds: Ints, weights: Floats | None = None) -> float:
    """The mean AUC of the folds that hold both outcomes. `eta` and `folds` are (repeats, n).

    A fold counts by the mean weight of its pairs. Otherwise an event that is alone in its fold would lose its weight.
    """
    folds_per_repeat = int(folds.max()) + 1
    n_folds = folds_per_repeat * len(folds)
    numbered = folds + folds_per_repeat * np.arange(len(folds))[:, None]
    scores, is_event = ranking(eta) + FOLD_SPACING * numbered, y == 1
    events, event_weights = _in_order(scores, is_event, weights)
    others, other_weights = _in_order(scores, ~is_event, weights)
    event_fold, other_fold = (np.rint(ordered / FOLD_SPACING).astype(np.intp) for ordered in (events, others))

    n_pairs = np.bincount(event_fold, minlength=n_folds) * np.bincount(other_fold, minlength=n_folds)
    usable = n_pairs > 0
    if not usable.any():
        return np.nan
    event_total = np.bincount(event_fold, event_weights, n_folds)
    other_total = np.bincount(other_fold, other_weights, n_folds)
    in_earlier_folds = other_total.cumsum() - other_total
    outranked = _weight_below(others, other_weights, events) - in_earlier_folds[event_fold]
    wins = np.bincount(event_fold, outranked if event_weights is None else outranked * event_weights, n_folds)
    pairs = event_total * other_total
    return float((wins[usable] / n_pairs[usable]).sum() / (pairs[usable] / n_pairs[usable]).sum())


def auc_influence(scored: ScoredRows) -> Floats:
    """(n,): each row's part in the AUC's error, whose squares sum to DeLong's variance (DeLong et al. 1988).

    A row's placement is the share of the other outcome's rows against which it is ranked rightly. Its part is its
    share of its own outcome's weight, times its placement less the AUC, times √(m / (m − 1)) for m such rows.
    NaN unless each outcome has two rows.
    """
    order = np.argsort(scored.eta)
    scores, influence = ranking(scored.eta), np.full(len(order), np.nan)
    events, others = order[scored.is_event[order]], order[~scored.is_event[order]]
    if min(len(events), len(others)) < 2:
        return influence
    weights = scored.weighted(np.ones(len(order)))
    for own, rivals, sign in ((events, others, 1), (others, events, -1)):
        placement = sign * _share_below(scores[rivals], weights[rivals], scores[own])
        shares = weights[own] / weights[own].sum()
        influence[own] = shares * (placement - shares @ placement) * np.sqrt(len(own) / (len(own) - 1))
    return influence


def delong_variance(scored: ScoredRows) -> float:
    """With several rows to a patient, their parts are summed first (Obuchowski 1997)."""
    return scored.variance(auc_influence(scored))


def delong_interval(area: float, scored: ScoredRows) -> Interval:
    """For a model that has not seen these rows. Where DeLong's variance is zero or undefined, the score interval."""
    variance = delong_variance(scored)
    if not variance > 0:
        return _score_interval(area, scored, _design_effect(scored), refitted=False)
    half_width = Z95 * variance**0.5
    return max(area - half_width, 0.0), min(area + half_width, 1.0)


def resampled_interval(area: float, scored: ScoredRows, optimism: float = 0.0) -> Interval:
    """For an AUC estimated by refitting on these same rows. Their log-odds serve only to measure clustering.

    `optimism` is what the bootstrap took off to give `area`. Where that was most of the apparent gain over one half,
    it took off too little, so the interval lies lower.
    """
    left_over = OPTIMISM_LEFT * optimism**2 / (optimism + max(area - 0.5, 0)) if optimism > 0 else 0.0
    low, high = _score_interval(area - left_over, scored, _design_effect(scored), refitted=True)
    return low, max(high, min(area, 1.0))


def _in_order(scores: Floats, chosen: Bools, weights: Floats | None) -> tuple[Floats, Floats | None]:
    """The chosen rows of `scores`, (n,) or (repeats, n), as one rising array, and their weights."""
    picked = scores.compress(chosen, axis=-1)
    if weights is None:
        return np.sort(picked, axis=None), None
    order = np.argsort(picked, axis=None)
    return picked.ravel()[order], weights[chosen][order % max(picked.shape[-1], 1)]


def _weight_below(ordered: Floats, weights: Floats | None, scores: Floats) -> Floats:
    """The weight of the rising `ordered` that lies below each score, with a tie as one half."""
    below, through = ordered.searchsorted(scores, "left"), ordered.searchsorted(scores, "right")
    if weights is None:
        return (below + through) / 2
    running: Floats = np.concatenate([[0], weights.cumsum()])
    return (running[below] + running[through]) / 2


def _share_below(ordered: Floats, weights: Floats | None, scores: Floats) -> Floats:
    total = len(ordered) if weights is None else float(weights.sum())
    return _weight_below(ordered, weights, scores) / total


def _design_effect(scored: ScoredRows) -> float:
    """How many times larger the variance is because patients have several rows. At least 1.

    An overfitted model's ranks understate that, so the effect on the outcome itself is the least that is allowed.
    """
    effect = 1.0
    if scored.patients is not None:
        for influence in (scored.weighted(scored.y - scored.mean(scored.y)), auc_influence(scored)):
            if (independent := float(influence @ influence)) > 0:
                effect = float(np.fmax(effect, scored.variance(influence) / independent))
    return effect


def _score_interval(area: float, scored: ScoredRows, design_effect: float, refitted: bool) -> Interval:
    """Every true AUC θ from which `area` is within 1.96 standard errors (Newcombe 2006, after Hanley and McNeil).

    For n₁ events and n₀ others, counted effectively, the variance is

        v = design effect · θ(1 − θ) [1 + ((n₁ + n₀)/2 − 1) ((1 − θ)/(2 − θ) + θ/(1 + θ))] / (n₁n₀).

    Refitting about doubles it when there is no signal, since folds then rank by each other's noise.
    """
    if np.isnan(area) or not scored.has_both_outcomes:
        return NO_INTERVAL
    area = min(max(area, 0), 1)
    n_events, n_others = scored.n_effective(scored.is_event), scored.n_effective(~scored.is_event)
    true = np.concatenate([area - area * SEARCH_STEPS, area + (1 - area) * SEARCH_STEPS])
    shape = (1 - true) / (2 - true) + true / (1 + true)
    variance = design_effect * true * (1 - true) * (1 + ((n_events + n_others) / 2 - 1) * shape) / (n_events * n_others)
    if refitted:
        variance *= 1 + REFITTING_VARIANCE * variance / (variance + ((true - 0.5) / REFITTING_FADES) ** 2)
    inside = true[(true - area) ** 2 <= Z95**2 * variance]
    return float(inside.min()), float(inside.max())
