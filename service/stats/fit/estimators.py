"""One entry to the estimators: maximum likelihood, Firth and ridge."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from service.stats.arrays import Floats, sum_by
from service.stats.fit.firth import corrected_intercept, fit_firth
from service.stats.fit.likelihood import Sample, expit, likelihood
from service.stats.fit.newton import Fit, maximise, refine_whitened
from service.stats.fit.ridge import tune_penalty
from service.stats.fit.separation import Separated, separates, separating_columns, separating_direction

Estimator = Literal["ml", "firth", "ridge"]
Choice = Literal["auto", Estimator]

COLD_START_ROWS = 1000


class NotConverged(ArithmeticError):
    """The solver stopped short of the maximum."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Coefficients, and the maximum of the estimator's objective that they come from."""

    estimator: Estimator
    beta: Floats
    fit: Fit
    penalty: float = 0.0
    separation: Floats | None = None


def estimate(
    sample: Sample,
    choice: Choice = "auto",
    penalty: float | None = None,
    start: Floats | None = None,
    suspect: Floats | None = None,
) -> Estimate:
    """`auto` is maximum likelihood where it exists, else Firth. `suspect` is a direction that may separate."""
    if choice == "ridge":
        penalty = tune_penalty(sample) if penalty is None else penalty
        fit = _converged(maximise(sample, start, penalty))
        return Estimate("ridge", fit.beta, fit, penalty)
    direction = suspect if suspect is not None and separates(sample, suspect) else None
    if choice != "firth" and direction is None:
        fit = maximise(sample, start)
        direction = separating_direction(sample, fit)
        if direction is None:
            if not fit.is_well_conditioned:
                fit = refine_whitened(likelihood, sample, fit)
            return Estimate("ml", _converged(fit).beta, fit)
    if choice == "ml":
        raise Separated(separating_columns(sample))
    # Firth's objective can have two peaks, and a start from the fit to all rows would let a held-out row pick one.
    fit = _converged(fit_firth(sample, start if len(sample.y) > COLD_START_ROWS else None))
    return Estimate("firth", corrected_intercept(sample, fit), fit, separation=direction)


def covariance(sample: Sample, found: Estimate) -> Floats:
    """H⁻¹ at the final β or, with several rows per patient, the sandwich times G/(G − 1)."""
    inverse = likelihood(sample, found.beta).inverse() if found.estimator == "firth" else found.fit.inverse
    if sample.patients is None:
        return inverse
    n_patients = np.count_nonzero(np.bincount(sample.patients))
    residual = sample.y - expit(sample.logits(found.beta))
    pulls = sum_by(sample.patients, sample.x * residual[:, None]) @ inverse
    sandwich: Floats = pulls.T @ pulls * (n_patients / (n_patients - 1))
    if found.estimator == "ml":
        return sandwich
    # A penalty leaves small residuals where the data say least, so there the sandwich must not fall below H⁻¹.
    root = np.linalg.cholesky(inverse)
    ratios, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, sandwich).T))
    scaled: Floats = root @ axes * np.sqrt(np.maximum(ratios, 1))
    return scaled @ scaled.T


def _converged(fit: Fit) -> Fit:
    if not fit.converged:
        raise NotConverged
    return fit
