"""What a fit says: the table of coefficients, and the test against the constant model."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import erfc, log, nan, sqrt
from statistics import fmean

import numpy as np
import scipy

from service.modeling.data.cohort import Cohort
from service.modeling.spec.model import Coefficient, FitStatistics, IntervalMethod, finite
from service.stats.arrays import Floats, to_units
from service.stats.fit.estimators import ESTIMATORS, Estimate, covariance, wald_chi2
from service.stats.fit.firth import penalised_chi2, profile_limit
from service.stats.fit.likelihood import Z95, Sample
from service.stats.fit.newton import maximise

PROFILE_OPERATIONS = 4 * 10**9
"""With n rows and p terms, this many divided by np(p + 50) slopes are profiled. Each takes dozens of Hessians."""

LARGEST_EXPONENT = 709
"""e to a higher power overflows."""


@dataclass(frozen=True, eq=False)
class Inference:
    coefficients: list[Coefficient]
    interval_method: IntervalMethod | None
    covariance: Floats | None
    """On the standardised terms. None for an estimator that gives no intervals."""
    fit: FitStatistics
    observed_chi2: float
    """The χ² of `fit`, less the share that imputed values supplied."""


def single_inference(cohort: Cohort, found: Estimate, iterations: int) -> Inference:
    """From one fit to the cohort's sample."""
    sample, estimator, width = cohort.sample, ESTIMATORS[found.estimator], cohort.design.width
    fit = fit_statistics([sample], found, iterations)
    if estimator.intervals is None:
        estimates = to_units(cohort.centre, cohort.scale) @ found.beta
        return Inference(equation_table(cohort.design.terms, estimates.tolist()), None, None, fit, fit.chi2)
    spread = covariance(sample, found)
    method: IntervalMethod = "robust" if sample.needs_sandwich else estimator.intervals
    if estimator.has_tests:
        chi2 = wald_chi2(found.beta, spread, np.arange(1, width)) if method == "robust" and width > 1 else fit.chi2
        fit = fit.changed(chi2_p_value=chi2_p_value(chi2, width - 1))
    return Inference(_coefficient_table(cohort, found, spread, method), method, spread, fit, fit.chi2)


def _coefficient_table(cohort: Cohort, found: Estimate, spread: Floats, method: IntervalMethod) -> list[Coefficient]:
    """In the user's units, from the estimate and its covariance on the standardised sample."""
    to_user = to_units(cohort.centre, cohort.scale)
    estimates = to_user @ found.beta
    errors = np.sqrt(np.abs(np.vecdot(to_user @ spread, to_user)))
    table = []
    profiled = _profiled_columns(cohort.sample, spread) if method == "profile" else set()
    for j, (term, estimate, error) in enumerate(zip(cohort.design.terms, estimates, errors, strict=True)):
        z = estimate / error if error > 0 and ESTIMATORS[found.estimator].has_tests else nan
        lower, upper, chi2 = estimate - Z95 * error, estimate + Z95 * error, z * z
        if j in profiled:
            lower, upper = (profile_limit(cohort.sample, found.fit, j, side) / cohort.scale[j] for side in (-1, 1))
            chi2 = penalised_chi2(cohort.sample, found.fit, np.array([j]))
        own_method = "wald" if method == "profile" and j not in profiled else method
        table.append(coefficient(term, estimate, error, z, erfc(sqrt(chi2 / 2)), (lower, upper), own_method))
    return table


def coefficient(
    term: str,
    estimate: float,
    error: float,
    z: float,
    p_value: float,
    limits: tuple[float, float],
    method: IntervalMethod | None,
) -> Coefficient:
    """One line of the table. What is not finite becomes null."""
    lower, upper = limits
    return Coefficient(
        term=term,
        estimate=estimate,
        std_error=finite(error),
        z=finite(z),
        p_value=finite(p_value),
        lower=finite(lower),
        upper=finite(upper),
        odds_ratio=odds_ratio(estimate),
        odds_ratio_lower=odds_ratio(lower),
        odds_ratio_upper=odds_ratio(upper),
        interval_method=method,
    )


def equation_table(terms: list[str], estimates: list[float]) -> list[Coefficient]:
    """For coefficients whose uncertainty is not known."""
    pairs = zip(terms, estimates, strict=True)
    return [Coefficient(term=term, estimate=estimate, odds_ratio=odds_ratio(estimate)) for term, estimate in pairs]


def odds_ratio(log_odds: float) -> float | None:
    return finite(np.exp(log_odds)) if log_odds < LARGEST_EXPONENT else None


def chi2_p_value(chi2: float, df: float) -> float | None:
    return finite(float(scipy.special.chdtrc(df, max(chi2, 0)))) if df else None


def fit_statistics(samples: Iterable[Sample], found: Estimate, iterations: int) -> FitStatistics:
    """With the unpenalised, weighted likelihood, averaged over the samples, and as yet with no p-value.

    A penalised fit spends only its effective degrees of freedom.
    """
    deviances, null_deviances = [], []
    for sample in samples:
        deviances.append(-2 * sample.log_likelihood(sample.logits(found.beta)))
        null_deviances.append(_null_deviance(sample))
    n_rows, width = sample.x.shape
    deviance, null_deviance = fmean(deviances), fmean(null_deviances)
    df = ESTIMATORS[found.estimator].degrees_of_freedom(found)
    return FitStatistics(
        log_likelihood=-deviance / 2,
        deviance=deviance,
        null_deviance=null_deviance,
        df_residual=n_rows - df,
        aic=deviance + 2 * df,
        bic=deviance + log(n_rows) * df,
        chi2=null_deviance - deviance if width > 1 else 0.0,
        chi2_p_value=None,
        iterations=iterations,
    )


def _null_deviance(sample: Sample) -> float:
    """Of the intercept alone, beside the offset if there is one."""
    if sample.offset is not None:
        return -2 * maximise(sample.keep(np.array([0]))).point.value
    rate = sample.mean(sample.y)
    return -2 * sample.total_weight * (rate * log(rate) + (1 - rate) * log(1 - rate))


def _profiled_columns(sample: Sample, spread: Floats) -> set[int]:
    """Every slope or, in a large fit, those that the fewest rows decide, where Wald's interval is furthest off."""
    n_rows, width = sample.x.shape
    count = max(PROFILE_OPERATIONS // (n_rows * width * (width + 50)), 1)
    uncertainty = spread.diagonal()[1:] * np.ptp(sample.x, axis=0)[1:] ** 2
    return set((1 + np.argsort(-uncertainty)[:count]).tolist())
