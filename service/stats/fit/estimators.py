"""The table of estimators, and what is the same for all of them: the covariance, and tests of groups of terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from service.stats.arrays import Floats, Ints, sum_by
from service.stats.fit.firth import COLD_START_ROWS, FIRTH
from service.stats.fit.interface import Choice, Estimate, Estimator, EstimatorName, FitOptions
from service.stats.fit.lasso import LASSO
from service.stats.fit.likelihood import Sample, expit
from service.stats.fit.maximum_likelihood import MAXIMUM_LIKELIHOOD, maximum_or_direction
from service.stats.fit.newton import NotConverged
from service.stats.fit.ridge import RIDGE

__all__ = [
    "COLD_START_ROWS",
    "ESTIMATORS",
    "Choice",
    "Estimate",
    "EstimatorName",
    "NotConverged",
    "covariance",
    "drop_tests",
    "estimate",
    "wald_chi2",
]


def _firth_where_separated(sample: Sample, options: FitOptions) -> Estimate:
    found = maximum_or_direction(sample, options)
    return found if isinstance(found, Estimate) else replace(FIRTH.fit(sample, options), separation=found)


ESTIMATORS: Mapping[Choice, Estimator] = {
    "auto": replace(MAXIMUM_LIKELIHOOD, fit=_firth_where_separated, refuses_separation=False),
    "ml": MAXIMUM_LIKELIHOOD,
    "firth": FIRTH,
    "ridge": RIDGE,
    "lasso": LASSO,
}


def estimate(
    sample: Sample, choice: Choice = "auto", penalty: float | None = None, start: Floats | None = None
) -> Estimate:
    """`auto` is maximum likelihood where it exists, else Firth."""
    return ESTIMATORS[choice].fit(sample, FitOptions(penalty=penalty, start=start))


def covariance(sample: Sample, found: Estimate) -> Floats:
    """(p, p): H⁻¹ or, with weights or several rows per patient, G/(G − 1) · H⁻¹(Σ ssᵀ)H⁻¹, as in R's svyglm.

    The sum is over the G patients, and s = Σ wx(y − μ) over a patient's rows.
    """
    estimator = ESTIMATORS[found.estimator]
    inverse = estimator.inverse_information(sample, found)
    if not sample.needs_sandwich:
        return inverse
    residual = sample.weighted(sample.y - expit(sample.logits(found.beta)))
    scores, n_patients = sample.x * residual[:, None], len(residual)
    if sample.patients is not None:
        scores, n_patients = sum_by(sample.patients, scores), int(np.count_nonzero(np.bincount(sample.patients)))
    influence = scores @ inverse
    sandwich: Floats = influence.T @ influence * (n_patients / (n_patients - 1))
    # A penalty leaves small residuals where the data say least, so there the sandwich must not fall below H⁻¹.
    return sandwich if estimator.is_maximum_likelihood else _at_least(sandwich, inverse)


def drop_tests(sample: Sample, found: Estimate, groups: Sequence[Ints]) -> Floats:
    """χ² for each group of columns being zero: the estimator's own ratio test where that holds, else robust Wald."""
    ratio_tests = ESTIMATORS[found.estimator].ratio_tests
    if ratio_tests is not None and not sample.needs_sandwich:
        return ratio_tests(sample, found.fit, groups)
    spread = covariance(sample, found)
    return np.array([wald_chi2(found.beta, spread, group) for group in groups])


def wald_chi2(beta: Floats, spread: Floats, group: Ints) -> float:
    """βᵀV⁻¹β over a group of coefficients. Few patients can leave V singular, so its pseudo-inverse serves."""
    return float(beta[group] @ np.linalg.pinv(spread[np.ix_(group, group)], hermitian=True) @ beta[group])


def _at_least(spread: Floats, floor: Floats) -> Floats:
    """`spread`, raised to `floor` in each direction where it is smaller."""
    root = np.linalg.cholesky(floor)
    ratios, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, spread).T))
    scaled: Floats = root @ axes * np.sqrt(np.maximum(ratios, 1))
    return scaled @ scaled.T
