"""What a fit says: the table of coefficients, the test against the constant model, and the sample it needed."""

from math import erfc, log, nan, sqrt

import numpy as np
import scipy

from service.modeling.data.cohort import Cohort
from service.modeling.spec.model import Coefficient, FitStatistics, IntervalMethod, SampleSize, finite
from service.stats.arrays import Floats, to_units
from service.stats.cost import pass_seconds
from service.stats.fit.estimators import Estimate
from service.stats.fit.firth import penalised_chi2, profile_limit
from service.stats.fit.likelihood import Z95, losses
from service.stats.fit.selection import drop_tests
from service.stats.metrics.sample_size import expected_r2, required_patients

PROFILE_SECONDS = 10.0
PASSES_PER_PROFILE = 60


def interval_method(cohort: Cohort, found: Estimate) -> IntervalMethod:
    if cohort.patients is not None:
        return "robust"
    return "wald" if found.estimator == "ml" else "profile" if found.estimator == "firth" else "posterior"


def coefficient_table(cohort: Cohort, found: Estimate, covariance: Floats) -> list[Coefficient]:
    """In the user's units, from the estimate and its covariance on the standardised sample."""
    to_user = to_units(cohort.centre, cohort.scale)
    estimates, errors = to_user @ found.beta, np.sqrt(np.abs(np.vecdot(to_user @ covariance, to_user)))
    method, table = interval_method(cohort, found), []
    profiled = _profiled_columns(cohort, covariance) if method == "profile" else set()
    for j, (term, estimate, error) in enumerate(zip(cohort.design.terms, estimates, errors, strict=True)):
        z = estimate / error if error > 0 and found.estimator != "ridge" else nan
        lower, upper, chi2 = estimate - Z95 * error, estimate + Z95 * error, z * z
        if j in profiled:
            lower, upper = (profile_limit(cohort.sample, found.fit, j, side) / cohort.scale[j] for side in (-1, 1))
            chi2 = penalised_chi2(cohort.sample, found.fit, np.array([j]))
        table.append(
            Coefficient(
                term=term,
                estimate=estimate,
                std_error=finite(error),
                z=finite(z),
                p_value=finite(erfc(sqrt(chi2 / 2))),
                lower=finite(lower),
                upper=finite(upper),
                odds_ratio=odds_ratio(estimate),
                odds_ratio_lower=odds_ratio(lower),
                odds_ratio_upper=odds_ratio(upper),
                interval_method="wald" if method == "profile" and j not in profiled else method,
            )
        )
    return table


def equation_table(terms: list[str], estimates: list[float]) -> list[Coefficient]:
    """For coefficients whose uncertainty is not known."""
    pairs = zip(terms, estimates, strict=True)
    return [Coefficient(term=term, estimate=estimate, odds_ratio=odds_ratio(estimate)) for term, estimate in pairs]


def odds_ratio(log_odds: float) -> float | None:
    return finite(np.exp(log_odds)) if log_odds < 709 else None


def chi2_p_value(chi2: float, df: float) -> float | None:
    return finite(float(scipy.special.chdtrc(df, max(chi2, 0)))) if df else None


def fit_statistics(cohort: Cohort, found: Estimate, iterations: int) -> FitStatistics:
    """With the unpenalised likelihood. Ridge spends only its effective degrees of freedom."""
    sample, (n_rows, width), rate = cohort.sample, cohort.sample.x.shape, float(cohort.y.mean())
    deviance = 2 * float(losses(sample.logits(found.beta), sample.y).sum())
    null_deviance = -2 * n_rows * (rate * log(rate) + (1 - rate) * log(1 - rate))
    df = width - found.penalty * float(found.fit.inverse.diagonal()[1:].sum()) if found.penalty else width
    chi2 = test = null_deviance - deviance if width > 1 else 0.0
    if cohort.patients is not None and width > 1:
        (test,) = drop_tests(sample, found, [np.arange(1, width)])
    return FitStatistics(
        log_likelihood=-deviance / 2,
        deviance=deviance,
        null_deviance=null_deviance,
        df_residual=n_rows - df,
        aic=deviance + 2 * df,
        bic=deviance + log(n_rows) * df,
        chi2=chi2,
        chi2_p_value=None if found.estimator == "ridge" else chi2_p_value(test, width - 1),
        iterations=iterations,
    )


def sample_size(candidates: Cohort, chi2: float) -> SampleSize:
    """Several rows of one patient count as one patient."""
    n_rows, n_parameters, rate = len(candidates.y), candidates.design.width - 1, float(candidates.y.mean())
    n_patients = n_rows if candidates.patients is None else int(candidates.patients.max()) + 1
    r2 = expected_r2(chi2, n_parameters, n_rows, rate)
    needed = required_patients(n_parameters, r2, rate)
    required = max(needed.shrinkage, needed.optimism, needed.overall_risk)
    return SampleSize(
        sufficient=n_patients >= required,
        n_patients=n_patients,
        required=required,
        for_shrinkage=needed.shrinkage,
        for_optimism=needed.optimism,
        for_overall_risk=needed.overall_risk,
        n_parameters=n_parameters,
        events_per_parameter=n_patients * min(rate, 1 - rate) / n_parameters if n_parameters else None,
        r2=r2,
    )


def _profiled_columns(cohort: Cohort, covariance: Floats) -> set[int]:
    """Every slope or, in a large fit, those that the fewest rows decide, where Wald's interval is furthest off."""
    x = cohort.sample.x
    affordable = int(PROFILE_SECONDS / (PASSES_PER_PROFILE * pass_seconds(*x.shape)))
    uncertainty = covariance.diagonal()[1:] * np.ptp(x, axis=0)[1:] ** 2
    return set((1 + np.argsort(-uncertainty)[: max(affordable, 1)]).tolist())
