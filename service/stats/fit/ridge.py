"""Choose the ridge penalty by leave-one-out log loss."""

import numpy as np
import scipy

from service.stats.arrays import quadratic, sum_by
from service.stats.fit.likelihood import Sample, expit, losses, variance
from service.stats.fit.newton import Fit, maximise, rough_start


def tune_penalty(sample: Sample) -> float:
    start = rough_start(sample)

    def loss(log_penalty: float) -> float:
        nonlocal start
        fit = maximise(sample, start, np.exp(log_penalty), tolerance=1e-8)
        start = fit.beta
        return _held_out_loss(sample, fit)

    bounds = np.log(0.01), np.log(100.0 * len(sample.y))
    return float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 0.05}).x))


def _held_out_loss(sample: Sample, fit: Fit) -> float:
    """Log loss with each patient left out by one Newton step, which is close enough to rank penalties."""
    eta, patients = fit.point.eta, sample.patients
    residual, weight = sample.y - expit(eta), variance(eta)
    if patients is None:
        q = quadratic(sample.x, fit.inverse)
        pull, leverage = residual * q, weight * q
    else:
        scores = sum_by(patients, sample.x * residual[:, None])
        pull = np.einsum("ij,ij->i", sample.x, (scores @ fit.inverse)[patients])
        # The share of the curvature along its own step that the patient's rows supply.
        leverage = (np.bincount(patients, weight * pull**2) / (np.bincount(patients, residual * pull) + 1e-300))[
            patients
        ]
    return float(losses(eta - pull / np.maximum(1 - leverage, 1e-6), sample.y).mean())
