"""Ridge: maximise ℓ(β) − ½κ Σ slopes² (le Cessie and van Houwelingen 1992), with κ tuned on leave-one-out log loss."""

import numpy as np
import scipy

from service.stats.arrays import Floats, quadratic, sum_by
from service.stats.fit.interface import Estimate, Estimator, FitOptions
from service.stats.fit.likelihood import Sample, expit, variance
from service.stats.fit.newton import Fit, maximise

LEAST_PENALTY = 0.01
MOST_PENALTY_PER_ROW = 100.0
"""The search runs from a penalty that changes nothing to one that leaves under 1% of any slope."""

SEARCH_TOLERANCE = 0.05
"""On log κ. The loss is flat near its minimum."""

FIT_TOLERANCE = 1e-8
"""On λ², for fits that only rank penalties."""

MOST_LEVERAGE = 1 - 1e-6
"""A row that alone decides a coefficient has a leverage of 1, and its step would be infinite."""


def tune_penalty(sample: Sample) -> float:
    """The κ with the least approximate leave-one-out log loss, by Brent's search over log κ."""
    start: Floats | None = None

    def loss(log_penalty: float) -> float:
        nonlocal start
        fit = maximise(sample, start, np.exp(log_penalty), tolerance=FIT_TOLERANCE)
        start = fit.beta
        return _held_out_loss(sample, fit)

    bounds = np.log(LEAST_PENALTY), np.log(MOST_PENALTY_PER_ROW * len(sample.y))
    return float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": SEARCH_TOLERANCE}).x))


def _held_out_loss(sample: Sample, fit: Fit) -> float:
    """Log loss with each patient left out by one Newton step, which is close enough to rank penalties.

    A row's log-odds move by −xᵀH⁻¹s/(1 − h), where s is its patient's score and h that patient's leverage.
    """
    eta, patients = fit.point.eta, sample.patients
    residual = sample.weighted(sample.y - expit(eta))
    curvature = sample.weighted(variance(eta))
    if patients is None:
        q = quadratic(sample.x, fit.inverse)
        influence, leverage = residual * q, curvature * q
    else:
        scores = sum_by(patients, sample.x * residual[:, None])
        influence = np.einsum("ij,ij->i", sample.x, (scores @ fit.inverse)[patients])
        # The share of the curvature along its own step that the patient's rows supply.
        own = np.bincount(patients, curvature * influence**2)
        whole = np.bincount(patients, residual * influence) + np.finfo(float).tiny
        leverage = (own / whole)[patients]
    held_out = eta - influence / (1 - np.minimum(leverage, MOST_LEVERAGE))
    return -sample.log_likelihood(held_out) / len(eta)


def _estimate(sample: Sample, options: FitOptions) -> Estimate:
    penalty = tune_penalty(sample) if options.penalty is None else options.penalty
    fit = maximise(sample, options.start, penalty).checked()
    return Estimate("ridge", fit.beta, fit, penalty)


def _degrees_of_freedom(found: Estimate) -> float:
    """The trace of the hat matrix: p − κ Σ (H⁻¹)ⱼⱼ over the slopes."""
    return len(found.beta) - found.penalty * float(found.fit.inverse.diagonal()[1:].sum())


RIDGE = Estimator(
    title="Ridge", fit=_estimate, intervals="posterior", degrees_of_freedom=_degrees_of_freedom, takes_penalty=True
)
