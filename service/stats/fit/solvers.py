"""Two slower ways to the same maximum: gradient ascent and the Nelder–Mead simplex.

Both take the covariance at the maximum, only to measure how many standard errors remain.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from service.stats.arrays import Floats
from service.stats.fit.estimators import NotConverged
from service.stats.fit.likelihood import Sample, expit, losses


@dataclass(frozen=True, eq=False)
class SolverPath:
    """Where a solver ended, and ℓ at its start and after each iteration."""

    beta: Floats
    trace: list[float]


def safe_steps(sample: Sample) -> Floats:
    """4(XᵀX)⁻¹: the step α = 4 on orthonormal columns. It never overshoots, because μ(1 − μ) ≤ ¼."""
    return 4 * np.linalg.inv(sample.x.T @ sample.x)


def gradient_ascent(
    sample: Sample, start: Floats, steps: Floats, covariance: Floats, tolerance: float, most_iterations: int
) -> SolverPath:
    """β ← β + steps·∇ℓ, where `steps` is α carried into the sample's coordinates."""
    beta, trace = start, []
    for iteration in range(most_iterations):
        eta = sample.logits(beta)
        trace.append(-float(losses(eta, sample.y).sum()))
        gradient = (sample.y - expit(eta)) @ sample.x
        if gradient @ covariance @ gradient < tolerance**2:
            return SolverPath(beta, trace)
        if iteration % 1000 == 999 and max(trace[-500:]) < max(trace[:-500]) - 1e-6:
            break  # It is bouncing round the maximum.
        beta = beta + steps @ gradient
    raise NotConverged


def nelder_mead(
    sample: Sample, start: Floats, covariance: Floats, tolerance: float, most_evaluations: int
) -> SolverPath:
    """SciPy's simplex on orthonormal columns, restarted while it collapses short of the maximum."""
    axes = np.linalg.cholesky(safe_steps(sample))

    def loss(position: Floats) -> float:
        return float(losses(sample.logits(start + axes @ position), sample.y).sum())

    def record(intermediate_result: "scipy.optimize.OptimizeResult") -> None:
        trace.append(-float(intermediate_result.fun))

    position = np.zeros(len(start))
    trace = [-loss(position)]
    for _ in range(10):
        simplex = position + np.eye(len(start) + 1, len(start), k=-1)
        found = scipy.optimize.minimize(
            loss,
            position,
            method="Nelder-Mead",
            callback=record,
            options={
                "initial_simplex": simplex,
                "adaptive": len(start) > 2,
                "xatol": tolerance / 100,
                "maxfev": most_evaluations,
            },
        )
        position, most_evaluations = found.x, most_evaluations - found.nfev
        beta = start + axes @ position
        gradient = (sample.y - expit(sample.logits(beta))) @ sample.x
        if gradient @ covariance @ gradient < tolerance**2:
            return SolverPath(beta, trace)
        if most_evaluations <= 0:
            break
    raise NotConverged
