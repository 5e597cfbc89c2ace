"""Two slower ways to the same maximum: gradient ascent and the Nelder–Mead simplex.

Both take H⁻¹ at the maximum, only to measure how many standard errors remain.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from service.stats.arrays import Floats, invert
from service.stats.fit.likelihood import Sample, expit, score
from service.stats.fit.newton import NotConverged

STALL_WINDOW = 500
STALL_LOSS = 1e-6
"""Gradient ascent is bouncing round the maximum if a whole window of iterations stays this far below an earlier ℓ."""

MOST_RESTARTS = 10

SIMPLEX_SHARE = 0.01
"""A simplex is often further from the maximum than it is wide, so it must shrink to this share of the tolerance."""


@dataclass(frozen=True, eq=False)
class SolverPath:
    """Where a solver ended, and ℓ at its start and after each iteration."""

    beta: Floats
    trace: list[float]


def safe_steps(sample: Sample) -> Floats:
    """4(XᵀWX)⁻¹: the step α = 4 on orthonormal columns. It never overshoots, because μ(1 − μ) ≤ ¼."""
    return 4 * invert(sample.weighted(sample.x.T) @ sample.x)


def gradient_ascent(
    sample: Sample, start: Floats, steps: Floats, covariance: Floats, tolerance: float, most_iterations: int
) -> SolverPath:
    """β ← β + steps·∇ℓ, where `steps` (p, p) is α carried into the sample's coordinates."""
    beta, trace = start, []
    for iteration in range(1, most_iterations + 1):
        eta = sample.logits(beta)
        trace.append(sample.log_likelihood(eta))
        gradient = sample.weighted(sample.y - expit(eta)) @ sample.x
        if gradient @ covariance @ gradient < tolerance**2:
            return SolverPath(beta, trace)
        is_due = iteration % (2 * STALL_WINDOW) == 0
        if is_due and max(trace[-STALL_WINDOW:]) < max(trace[:-STALL_WINDOW]) - STALL_LOSS:
            break
        beta = beta + steps @ gradient
    raise NotConverged


def nelder_mead(
    sample: Sample, start: Floats, covariance: Floats, tolerance: float, most_evaluations: int
) -> SolverPath:
    """SciPy's simplex on orthonormal columns, restarted while it collapses short of the maximum."""
    axes = np.linalg.cholesky(safe_steps(sample))

    def loss(position: Floats) -> float:
        return -sample.log_likelihood(sample.logits(start + axes @ position))

    def record(intermediate_result: "scipy.optimize.OptimizeResult") -> None:
        trace.append(-float(intermediate_result.fun))

    position = np.zeros(len(start))
    trace = [-loss(position)]
    for _ in range(MOST_RESTARTS):
        simplex = position + np.eye(len(start) + 1, len(start), k=-1)
        found = scipy.optimize.minimize(
            loss,
            position,
            method="Nelder-Mead",
            callback=record,
            options={
                "initial_simplex": simplex,
                "adaptive": len(start) > 2,
                "xatol": SIMPLEX_SHARE * tolerance,
                "maxfev": most_evaluations,
            },
        )
        position = found.x
        most_evaluations -= found.nfev
        beta = start + axes @ position
        gradient = score(sample, beta)
        if gradient @ covariance @ gradient < tolerance**2:
            return SolverPath(beta, trace)
        if most_evaluations <= 0:
            break
    raise NotConverged
