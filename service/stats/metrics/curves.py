"""Performance along the range of risk, at thresholds from `choose_thresholds`. Each curve is a table of columns."""

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.metrics.auc import ranking
from service.stats.metrics.scored import ScoredRows
from service.stats.metrics.thresholds import Thresholds, rows_up_to

Columns = dict[str, Floats]

MOST_ROC_POINTS = 200
MOST_BINS = 10
CURVE_POINTS = 50
TAIL = 0.02
"""The smooth calibration curve runs between the mean risks of about this share of the rows at either end."""


def roc_curve(scored: ScoredRows, thresholds: Thresholds) -> Columns:
    """From everyone called an event, at a threshold of 0, to nobody, at 1."""
    cuts = _roc_cuts(scored, thresholds)
    true, false = _positives(scored, cuts)
    with np.errstate(invalid="ignore"):
        return {"threshold": cuts, "sensitivity": true / true[0], "specificity": 1 - false / false[0]}


def mean_roc_curve(scored: ScoredRows, thresholds: Thresholds, eta: Floats, folds: Ints) -> Columns:
    """The mean of the ROC curves within the folds. `eta` and `folds` are (repeats, n).

    A threshold calls some share u of the `scored` rows. Each fold's curve is read where it calls that same share,
    u = φ · sensitivity + (1 − φ)(1 − specificity) for the event rate φ.
    A curve's area is ½ + ∫ (sensitivity + specificity − 1) du, so that under the mean curve is `within_fold_auc`,
    but for the straight lines between the thresholds.
    """
    cuts = _roc_cuts(scored, thresholds)
    true, false = _positives(scored, cuts)
    rate, called = true[0], true + false
    weights = scored.weighted(np.ones(len(scored.y)))
    sensitivities, fold_weights = [], []
    for scores, fold_of in zip(ranking(eta), folds, strict=True):
        order = np.lexsort((-scores, fold_of))
        for rows in np.split(order, np.flatnonzero(np.diff(fold_of[order])) + 1):
            is_event = scored.is_event[rows]
            if is_event.any() and not is_event.all():
                hits, alarms = (_running_share(scores[rows], weights[rows] * own) for own in (is_event, ~is_event))
                sensitivities.append(np.interp(called, rate * hits + (1 - rate) * alarms, hits))
                fold_weights.append(weights[rows][is_event].mean() * weights[rows][~is_event].mean())
    if not sensitivities:
        return {"threshold": cuts, "sensitivity": cuts * np.nan, "specificity": cuts * np.nan}
    sensitivity = np.average(sensitivities, axis=0, weights=fold_weights)
    specificity = 1 - (called - rate * sensitivity) / (1 - rate)
    return {"threshold": cuts, "sensitivity": sensitivity.clip(0, 1), "specificity": specificity.clip(0, 1)}


def threshold_table(scored: ScoredRows, thresholds: Thresholds) -> Columns:
    """For each threshold, the weighted shares of the confusion table. A share of nobody is NaN."""
    true, false = _positives(scored, np.concatenate([[0], thresholds.table]))
    (events, others), true, false = (true[0], false[0]), true[1:], false[1:]
    with np.errstate(invalid="ignore"):
        return {
            "threshold": thresholds.table,
            "share_called": true + false,
            "sensitivity": true / events,
            "specificity": 1 - false / others,
            "ppv": true / (true + false),
            "npv": (others - false) / ((others - false) + (events - true)),
        }


def decision_curve(scored: ScoredRows, thresholds: Thresholds) -> Columns:
    """Net benefit per patient at a threshold t, (TP − FP · t / (1 − t)) / n (Vickers and Elkin 2006)."""
    true, false = _positives(scored, thresholds.grid)
    odds, rate = thresholds.grid / (1 - thresholds.grid), scored.mean(scored.y)
    return {"threshold": thresholds.grid, "net_benefit": true - odds * false, "treat_all": rate - odds * (1 - rate)}


def calibration_bins(scored: ScoredRows, thresholds: Thresholds) -> Columns:
    """The mean risk and the event rate in up to ten groups, which end at the thresholds nearest to the deciles."""
    ordered = scored.by_risk
    ends = _nearest_ends(ordered, thresholds, np.linspace(0, 1, MOST_BINS + 1))
    weight, risk, events = (_sums(ordered, own, ends) for own in (np.ones(len(ordered.y)), ordered.risk, ordered.y))
    return {"n": np.diff(ends), "predicted": risk / weight, "observed": events / weight}


def risk_histogram(scored: ScoredRows, thresholds: Thresholds) -> Columns:
    """The rows with a risk above `lower` and up to `upper`, and their share of all the weight, by outcome."""
    edges = np.concatenate([[0], thresholds.grid, [1]])
    n_rows = np.diff(_ends(scored.by_risk, edges))
    true, false = _positives(scored, edges)
    columns = {
        "lower": edges[:-1],
        "upper": edges[1:],
        "n": n_rows,
        "events": true[:-1] - true[1:],
        "others": false[:-1] - false[1:],
    }
    first, last = np.flatnonzero(n_rows)[[0, -1]]
    return {name: column[first : last + 1] for name, column in columns.items()}


def curve_risks(scored: ScoredRows, thresholds: Thresholds) -> Floats:
    """Where to give the smooth calibration curve: evenly from the mean of the lowest risks to that of the highest."""
    ordered = scored.by_risk
    ends = _all_ends(ordered, thresholds)
    inner, tail = ends[1:-1], TAIL * len(ordered.y)
    lowest = ordered.risk[: inner[inner >= tail].min(initial=ends[-1])]
    highest = ordered.risk[inner[inner <= ends[-1] - tail].max(initial=0) :]
    return np.linspace(lowest.mean(), highest.mean(), CURVE_POINTS)


def _ends(ordered: ScoredRows, cuts: Floats) -> Ints:
    """How many rows are not called at each cut. At 0 every row is called."""
    return np.where(cuts > 0, rows_up_to(ordered, cuts), 0)


def _all_ends(ordered: ScoredRows, thresholds: Thresholds) -> Ints:
    return np.unique(_ends(ordered, np.concatenate([[0], thresholds.fine, [1]])))


def _nearest_ends(ordered: ScoredRows, thresholds: Thresholds, shares: Floats) -> Ints:
    ends = _all_ends(ordered, thresholds)
    return np.unique(ends[np.abs(ends - shares[:, None] * len(ordered.y)).argmin(axis=1)])


def _sums(ordered: ScoredRows, values: Floats, ends: Ints) -> Floats:
    return np.add.reduceat(ordered.weighted(values), ends[:-1])


def _positives(scored: ScoredRows, cuts: Floats) -> tuple[Floats, Floats]:
    """The true and the false positives at each cut, as shares of all the weight."""
    ordered = scored.by_risk
    n_called = len(ordered.y) - _ends(ordered, cuts)
    true, false = (np.concatenate([[0], ordered.weighted(own)[::-1].cumsum()]) for own in (ordered.y, 1 - ordered.y))
    total = true[-1] + false[-1]
    return true[n_called] / total, false[n_called] / total


def _roc_cuts(scored: ScoredRows, thresholds: Thresholds) -> Floats:
    """One threshold for each distinct point of the curve, thinned evenly if they are many."""
    cuts = np.concatenate([[0], thresholds.fine, [1]])
    ends, first = np.unique(_ends(scored.by_risk, cuts), return_index=True)
    cuts = np.append(cuts[first[:-1]], 1)
    return cuts[np.unique(np.linspace(0, len(ends) - 1, MOST_ROC_POINTS).round().astype(np.intp))]


def _running_share(falling: Floats, weights: Floats) -> Floats:
    """From 0 to 1: the share of the weight at or above each distinct score."""
    running = weights.cumsum()
    is_last_of_ties = np.append(np.diff(falling) != 0, True)
    return np.concatenate([[0], running[is_last_of_ties] / running[-1]])
