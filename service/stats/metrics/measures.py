"""How well predicted log-odds match observed outcomes. What is undefined is NaN."""

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.fit.estimators import Estimate, covariance
from service.stats.fit.likelihood import Z95, Sample, expit, losses
from service.stats.fit.newton import maximise
from service.stats.metrics.auc import auc

Interval = tuple[float, float]

TIE = 1e-12


def above(risk: Floats, threshold: float) -> Bools:
    """The label is the event only strictly above the threshold. Rounding does not break a tie."""
    return risk > threshold * (1 + TIE)


def confusion(eta: Floats, y: Floats, threshold: float) -> dict[str, int]:
    called, is_event = above(expit(eta), threshold), y == 1
    tp, positive, events = (int(np.count_nonzero(rows)) for rows in (called & is_event, called, is_event))
    return {"tp": tp, "fp": positive - tp, "tn": len(y) - positive - events + tp, "fn": events - tp}


def measure(eta: Floats, y: Floats, threshold: float) -> dict[str, float]:
    risk = expit(eta)
    shares = {name: _share(hits, among) for name, (hits, among) in _proportions(risk, y, threshold).items()}
    return shares | {
        "brier": float(np.mean((risk - y) ** 2)),
        "log_loss": float(losses(eta, y).mean()),
        "auc": auc(eta, y),
        "calibration_slope": _last_coefficient(_calibration(eta, y, None, slope=True)),
        "calibration_intercept": _last_coefficient(_calibration(eta, y, None, slope=False)),
        "observed_expected": float(y.sum() / risk.sum()),
    }


def wilson_intervals(
    metrics: dict[str, float], eta: Floats, y: Floats, threshold: float, patients: Ints | None
) -> dict[str, Interval]:
    """Round each proportion in `metrics`. Several rows of one patient count for less than several patients."""
    intervals = {}
    for name, (hits, among) in _proportions(expit(eta), y, threshold).items():
        share, n = np.clip(metrics[name], 0, 1), float(np.count_nonzero(among)) or np.nan
        if patients is not None and n > 0:
            own = _share(hits, among)
            spread = (np.bincount(patients[among], hits[among] - own) ** 2).sum()
            n = min(n, n * n * own * (1 - own) / spread) if spread > 0 else len(np.unique(patients[among]))
        centre, half = share + Z95**2 / (2 * n), Z95 * np.sqrt(share * (1 - share) / n + Z95**2 / (4 * n * n))
        low, high = np.clip(np.array([centre - half, centre + half]) / (1 + Z95**2 / n), 0, 1).tolist()
        intervals[name] = low, high
    return intervals


def calibration_intervals(eta: Floats, y: Floats, patients: Ints | None) -> dict[str, Interval]:
    """Wald intervals, which hold for a model that has not seen these rows."""
    intervals = {}
    for name, slope in (("calibration_slope", True), ("calibration_intercept", False)):
        found = _calibration(eta, y, patients, slope)
        half = np.nan if found is None else Z95 * float(np.sqrt(covariance(*found)[-1, -1]))
        intervals[name] = _last_coefficient(found) - half, _last_coefficient(found) + half
    return intervals


def _proportions(risk: Floats, y: Floats, threshold: float) -> dict[str, tuple[Bools, Bools]]:
    called, is_event = above(risk, threshold), y == 1
    right = called == is_event
    among = {
        "accuracy": np.ones_like(right),
        "sensitivity": is_event,
        "specificity": ~is_event,
        "ppv": called,
        "npv": ~called,
    }
    return {name: (right, rows) for name, rows in among.items()}


def _share(hits: Bools, among: Bools) -> float:
    return int(np.count_nonzero(hits & among)) / (int(np.count_nonzero(among)) or np.nan)


def _calibration(eta: Floats, y: Floats, patients: Ints | None, slope: bool) -> tuple[Sample, Estimate] | None:
    """The outcome regressed on the log-odds, or with them as an offset. None where that has no maximum."""
    events, others = eta.compress(y == 1), eta.compress(y == 0)
    if not (len(events) and len(others)):
        return None
    if not slope:
        sample = Sample(x=np.ones((len(y), 1)), y=y, offset=eta, patients=patients)
    elif min(events.max() - others.min(), others.max() - events.min()) > 1e-6:
        sample = Sample(x=np.array([np.ones(len(y)), eta]).T, y=y, patients=patients)
    else:
        return None
    fit = maximise(sample, np.arange(1.0 + slope), tolerance=1e-8)
    return (sample, Estimate("ml", fit.beta, fit)) if fit.converged else None


def _last_coefficient(found: tuple[Sample, Estimate] | None) -> float:
    return np.nan if found is None else float(found[1].beta[-1])
