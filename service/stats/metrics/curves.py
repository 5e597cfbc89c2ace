"""Performance at every threshold, and calibration along the range of risk. Each curve has a bounded size."""

import numpy as np

from service.stats.arrays import Floats, independent_columns
from service.stats.fit.estimators import covariance, estimate
from service.stats.fit.likelihood import Z95, Sample, expit
from service.stats.metrics.auc import ranking
from service.stats.metrics.measures import TIE
from service.stats.splines import default_knots, spline_basis

THRESHOLDS = np.arange(1, 100) / 100
ROC_POINTS = 200
SMALLEST_BIN = 10


def roc_curve(eta: Floats, y: Floats) -> dict[str, Floats]:
    """From everyone called an event to nobody, thinned evenly along the curve."""
    cuts = np.r_[0, expit(np.unique(ranking(eta)))]
    true, false = _called(ranking(eta), y, cuts)
    with np.errstate(invalid="ignore"):
        sensitivity, specificity = true / y.sum(), 1 - false / (len(y) - y.sum())
    kept = np.arange(len(cuts))
    if len(cuts) > ROC_POINTS:
        kept = np.unique((1 - sensitivity + specificity).searchsorted(np.linspace(0, 2, ROC_POINTS)))
    return {"threshold": cuts[kept], "sensitivity": sensitivity[kept], "specificity": specificity[kept]}


def threshold_table(eta: Floats, y: Floats) -> dict[str, Floats]:
    thresholds = np.r_[0.01, 0.02, THRESHOLDS[4::5]]
    true, false = _called(eta, y, thresholds)
    events, others = y.sum(), len(y) - y.sum()
    with np.errstate(invalid="ignore"):
        return {
            "threshold": thresholds,
            "share_called": (true + false) / len(y),
            "sensitivity": true / events,
            "specificity": 1 - false / others,
            "ppv": true / (true + false),
            "npv": (others - false) / (len(y) - true - false),
        }


def decision_curve(eta: Floats, y: Floats) -> dict[str, Floats]:
    """Net benefit per patient (Vickers and Elkin 2006). That of treating nobody is zero."""
    true, false = _called(eta, y, THRESHOLDS)
    odds = THRESHOLDS / (1 - THRESHOLDS)
    return {
        "threshold": THRESHOLDS,
        "net_benefit": (true - odds * false) / len(y),
        "treat_all": y.mean() - odds * (1 - y.mean()),
    }


def calibration_bins(eta: Floats, y: Floats) -> dict[str, Floats]:
    """Up to ten groups by risk, each of at least ten rows, so that none describes one patient."""
    scores = ranking(eta)
    ordered, cuts, start = np.sort(scores), [], 0
    size = max(SMALLEST_BIN, -(-len(y) // 10))
    while start + size < len(y):
        start = int(ordered.searchsorted(ordered[start + size - 1], "right"))
        if len(y) - start >= SMALLEST_BIN:
            cuts.append(ordered[start])
    bins = np.searchsorted(cuts, scores, "right")
    n = np.bincount(bins)
    return {"n": n.astype(float), "predicted": np.bincount(bins, expit(eta)) / n, "observed": np.bincount(bins, y) / n}


def calibration_curve(eta: Floats, sample: Sample) -> dict[str, Floats]:
    """The outcome on a restricted cubic spline of the log-odds, over the middle 98% of the risks."""
    scores = np.clip(eta, -20, 20).round(4)  # Knots that differ only by rounding are one knot.
    knots = default_knots(scores, 3 if min(sample.y.sum(), (1 - sample.y).sum()) < 100 else 5)
    lowest, highest = expit(np.quantile(scores, [0.01, 0.99]))
    risks = np.linspace(lowest, highest, 50)
    values = np.r_[scores, np.log(risks / (1 - risks))]
    terms = (spline_basis(values, knots) if len(knots) > 2 else values[:, None]).T.copy()
    terms -= terms[:, : len(eta)].mean(axis=1, keepdims=True)
    terms /= terms[:, : len(eta)].std(axis=1, keepdims=True) + 1e-9
    x, grid = np.vsplit(np.vstack([np.ones(len(values)), terms]).T, [len(eta)])
    columns = np.flatnonzero(independent_columns(x.T @ x, 1e-8))
    curve = Sample(x=x, y=sample.y, patients=sample.patients).keep(columns)
    found, grid = estimate(curve), grid[:, columns]
    centre, half = grid @ found.beta, Z95 * np.sqrt(np.abs(np.vecdot(grid @ covariance(curve, found), grid)))
    return {"predicted": risks, "observed": expit(centre), "lower": expit(centre - half), "upper": expit(centre + half)}


def _called(eta: Floats, y: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """How many events, and how many non-events, lie above each threshold."""
    true, false = (
        (len(risks) - risks.searchsorted(thresholds * (1 + TIE), "right")).astype(float)
        for risks in (np.sort(expit(eta[y == 1])), np.sort(expit(eta[y == 0])))
    )
    return true, false
