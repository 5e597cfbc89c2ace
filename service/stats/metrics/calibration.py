"""Whether predicted risks come true: in all, in their spread, and along their range (Van Calster et al. 2016)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.stats.arrays import Floats, independent_columns
from service.stats.fit.estimators import Estimate, NotConverged, covariance, estimate
from service.stats.fit.likelihood import Z95, Sample, expit
from service.stats.fit.newton import maximise
from service.stats.metrics.scored import Interval, ScoredRows, quantiles
from service.stats.splines import default_knots, spline_basis

LEAST_OVERLAP = 1e-6
"""Where the two outcomes' log-odds overlap by less than this, they are separated, and the slope is infinite."""
FIT_TOLERANCE = 1e-8
"""On Newton's decrement. The last step is taken too, which leaves an error of about 1e-8 standard errors."""

CURVE_LOGIT = 20.0
"""The smooth curve takes log-odds beyond ±20, a risk of 2e-9, as equal to that."""
KNOT_DECIMALS = 4
"""Knots that differ by less are one knot."""
KNOT_ROWS = 10_000
"""Knots are placed on about this many rows, taken at even steps."""
FIVE_KNOTS_FROM = 100
"""The rows of the rarer outcome from which the curve has five knots, and not three."""
CURVE_CELLS = 400
"""The curve is fitted to rows grouped in this many cells of equal width. That moves the ICI by about 1e-5."""
COLLINEAR = 1e-8
"""A spline term is left out if earlier terms explain all but this share of it."""


@dataclass(frozen=True, eq=False)
class CalibrationCoefficient:
    """The last coefficient of a regression of the outcome on the log-odds. `found` is None if it has no maximum."""

    sample: Sample
    found: Estimate | None

    @property
    def value(self) -> float:
        return np.nan if self.found is None else float(self.found.beta[-1])

    @property
    def variance(self) -> float:
        """For a model that has not seen these rows. Under weights or patients it is the sandwich."""
        if self.found is None or _is_one_patient(self.sample):
            return np.nan
        return float(covariance(self.sample, self.found)[-1, -1])


def calibration_slope(scored: ScoredRows) -> CalibrationCoefficient:
    """b in logit P(y = 1) = a + bη (Cox 1958)."""
    events, others = scored.eta.compress(scored.is_event), scored.eta.compress(~scored.is_event)
    overlaps = (
        scored.has_both_outcomes and min(events.max() - others.min(), others.max() - events.min()) > LEAST_OVERLAP
    )
    sample = _sample(scored, np.array([np.ones(len(scored.y)), scored.eta]).T)
    return CalibrationCoefficient(sample, _maximum(sample, start=[0, 1]) if overlaps else None)


def calibration_intercept(scored: ScoredRows) -> CalibrationCoefficient:
    """a in logit P(y = 1) = a + η."""
    sample = _sample(scored, np.ones((len(scored.y), 1)), offset=scored.eta)
    return CalibrationCoefficient(sample, _maximum(sample, start=[0]) if scored.has_both_outcomes else None)


def observed_expected(scored: ScoredRows) -> float:
    """Σ wy / Σ wμ. With an `expected_rate`, it is Kaplan and Meier's event rate over that."""
    return scored.mean(scored.y) / (scored.expected_rate or scored.mean(scored.risk))


def log_observed_expected_variance(scored: ScoredRows) -> float:
    """That of the logarithm of a ratio R of two sums: Σ (w (y − Rμ))² / (Σ wy)², summed by patient first."""
    if not scored.has_both_outcomes:
        return np.nan
    residual = scored.y - scored.mean(scored.y) / scored.mean(scored.risk) * scored.risk
    return scored.variance(scored.weighted(residual) / scored.count(scored.is_event))


def calibration_intervals(scored: ScoredRows) -> dict[str, Interval]:
    """Wald intervals, which hold for a model that has not seen these rows. That of observed/expected is of its log."""
    slope, intercept = calibration_slope(scored), calibration_intercept(scored)
    ratio, factor = observed_expected(scored), float(np.exp(Z95 * log_observed_expected_variance(scored) ** 0.5))
    return {
        "calibration_slope": wald_interval(slope.value, slope.variance),
        "calibration_intercept": wald_interval(intercept.value, intercept.variance),
        "observed_expected": (ratio / factor, ratio * factor),
    }


def wald_interval(value: float, variance: float) -> Interval:
    half_width = Z95 * abs(variance) ** 0.5
    return value - half_width, value + half_width


class CalibrationCurve:
    """The outcome regressed on a restricted cubic spline of the log-odds, by Firth's method under separation.

    `scored` must hold both outcomes. It may hold `repeats` sets of log-odds for the same rows, one after the other,
    and then counts each row once in all.
    """

    def __init__(self, scored: ScoredRows, repeats: int = 1) -> None:
        self.rows = scored.take(slice(len(scored.y) // repeats))
        n_rarer = min(self.rows.n_effective(self.rows.is_event), self.rows.n_effective(~self.rows.is_event))
        eta = np.clip(scored.eta, -CURVE_LOGIT, CURVE_LOGIT)
        some = eta[:: len(eta) // KNOT_ROWS + 1].round(KNOT_DECIMALS)
        self._knots = default_knots(some, 5 if n_rarer >= FIVE_KNOTS_FROM else 3)
        self._cells = _grouped(eta, scored, repeats)

    def errors(self) -> dict[str, float]:
        """ICI and E90: the mean and the 90th percentile of |μ − curve(μ)| (Austin and Steyerberg 2019)."""
        if self._fit is None:
            return {"ici": np.nan, "e90": np.nan}
        cells = self._cells
        distance = np.abs(expit(self._terms(cells.eta) @ self._fit.beta) - cells.risk)
        return {"ici": cells.mean(distance), "e90": float(quantiles(distance, [0.9], cells.weights)[0])}

    def at(self, risks: Floats) -> dict[str, Floats]:
        """The observed risk at each predicted one, with a pointwise Wald interval."""
        centre = half_width = np.full(len(risks), np.nan)
        if self._fit is not None and not _is_one_patient(self.rows):
            spread = covariance(_sample(self.rows, self._terms(self.rows.eta)), self._fit)
            with np.errstate(divide="ignore"):
                terms = self._terms(np.log(risks) - np.log1p(-risks))
            centre = terms @ self._fit.beta
            half_width = Z95 * np.sqrt(np.abs(np.vecdot(terms @ spread, terms)))
        limits = {"lower": expit(centre - half_width), "upper": expit(centre + half_width)}
        return {"predicted": risks, "observed": expit(centre), **limits}

    @cached_property
    def _fit(self) -> Estimate | None:
        try:
            return estimate(_sample(self._cells, self._terms(self._cells.eta)))
        except NotConverged:
            return None

    @cached_property
    def _orthogonalising(self) -> Floats:
        """The matrix that carries the spline's columns to uncorrelated ones of unit variance, the ones first."""
        basis = self._basis(self._cells.eta)
        shares = self._cells.weighted(np.ones(len(basis)))
        shares /= shares.sum()
        centring = np.eye(basis.shape[1])
        centring[0, 1:] = -shares @ basis[:, 1:]
        centred = basis @ centring
        products = (centred.T * shares) @ centred
        kept = independent_columns(products, COLLINEAR) & (products.diagonal() > 10.0 ** (-2 * KNOT_DECIMALS))
        root = np.linalg.cholesky(products[np.ix_(kept, kept)])
        return np.asarray(centring[:, kept] @ np.linalg.inv(root).T)

    def _basis(self, eta: Floats) -> Floats:
        eta = np.clip(eta, -CURVE_LOGIT, CURVE_LOGIT)
        return np.column_stack([np.ones(len(eta)), spline_basis(eta, self._knots) if len(self._knots) > 2 else eta])

    def _terms(self, eta: Floats) -> Floats:
        """(n, terms), in column order."""
        return (self._orthogonalising.T @ self._basis(eta).T).T


def _grouped(eta: Floats, scored: ScoredRows, repeats: int) -> ScoredRows:
    """One row for each outcome in each cell of log-odds, at its rows' mean, with their weight in one repeat."""
    lowest, span = eta.min(), np.ptp(eta) or 1.0
    cell = 2 * ((eta - lowest) * (CURVE_CELLS / span)).astype(np.intp) + scored.is_event
    totals, sums = np.bincount(cell, scored.weights), np.bincount(cell, scored.weighted(eta))
    filled = np.flatnonzero(totals)
    return ScoredRows(sums[filled] / totals[filled], (filled % 2).astype(float), totals[filled] / repeats)


def _sample(scored: ScoredRows, x: Floats, offset: Floats | None = None) -> Sample:
    return Sample(x=x, y=scored.y, weights=scored.weights, offset=offset, patients=scored.patients)


def _maximum(sample: Sample, start: list[float]) -> Estimate | None:
    fit = maximise(sample, np.array(start, float), tolerance=FIT_TOLERANCE)
    return Estimate("ml", fit.beta, fit) if fit.converged else None


def _is_one_patient(rows: Sample | ScoredRows) -> bool:
    return rows.patients is not None and bool(rows.patients.min() == rows.patients.max())
