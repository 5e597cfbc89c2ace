"""What the fits to several imputed samples say together."""

from math import nan

import numpy as np
import scipy

from service.modeling.fit.developing import PooledModel
from service.modeling.fit.inference import Inference, coefficient, equation_table, fit_statistics
from service.modeling.spec.model import Coefficient, finite
from service.stats.arrays import to_units
from service.stats.fit.estimators import ESTIMATORS
from service.stats.fit.rubin import Pooled


def pooled_inference(developed: PooledModel) -> Inference:
    """The deviances are means over the samples."""
    cohort, found = developed.cohort, developed.estimate
    estimator, to_user = ESTIMATORS[found.estimator], to_units(cohort.centre, cohort.scale)
    samples = (sample.keep(developed.development.columns) for sample in developed.samples)
    fit = fit_statistics(samples, found, iterations=len(found.fit.trace) - 1)
    if estimator.intervals is None:
        table = equation_table(cohort.design.terms, (to_user @ developed.beta).tolist())
        return Inference(table, None, None, fit, fit.chi2)
    pooled, slopes = developed.pooled(), np.arange(1, cohort.design.width)
    chi2 = fit.chi2
    if len(slopes):
        chi2 /= 1 + pooled.variance_increase(slopes)
        fit = fit.changed(chi2_p_value=finite(pooled.p_value(slopes)) if estimator.has_tests else None)
    table = _table(cohort.design.terms, pooled.transformed(to_user), estimator.has_tests)
    return Inference(table, "pooled", pooled.covariance, fit, chi2)


def _table(terms: list[str], pooled: Pooled, has_tests: bool) -> list[Coefficient]:
    """Each interval and p-value is from a t distribution."""
    errors = np.sqrt(np.abs(pooled.covariance.diagonal()))
    table = []
    for term, estimate, error, df in zip(terms, pooled.beta, errors, pooled.degrees_of_freedom(), strict=True):
        ratio = estimate / error if has_tests else nan
        half = error * scipy.special.stdtrit(df, 0.975)
        p_value = 2 * scipy.special.stdtr(df, -abs(ratio))
        table.append(coefficient(term, estimate, error, ratio, p_value, (estimate - half, estimate + half), "pooled"))
    return table
