"""The top of a quadratic less an L1 penalty, for a batch of problems at once.

Once the signs of the coefficients are known, the maximum is one linear system away. The active-set method of Osborne,
Presnell and Turlach (2000) finds the signs, in a step or two from a warm start.
"""

import numpy as np

from service.stats.arrays import Floats

DAMPING = 1e-11
"""Added to H's diagonal, relative to its largest entry. It shortens a step, so it never moves the point at which steps
end, and it keeps the systems solvable with more terms than rows."""

ENTRY_MARGIN = 1e-10
"""A gradient must exceed its penalty by this share to enter, or a copy of an active column would do so by rounding."""

STEPS_PER_COLUMN = 5
"""Rounding can make the method cycle. Each step is uphill, so stopping early is safe."""


def maximise_penalised_quadratic(information: Floats, gradient: Floats, start: Floats, penalties: Floats) -> Floats:
    """The β that maximises gᵀd − ½dᵀHd − Σ κⱼ|βⱼ|, where d = β − start.

    `information` is (m, p, p) and the others are (m, p). A column whose penalty is zero is always active.
    """
    n_problems, n_columns = start.shape
    identity = np.eye(n_columns)
    information = information + DAMPING * information.max(axis=(1, 2), keepdims=True) * identity
    beta, gradient = start.copy(), gradient.copy()
    signs = np.sign(beta) * (penalties > 0)
    unfinished, at_top = np.ones(n_problems, bool), np.ones(n_problems, bool)
    for iteration in range(STEPS_PER_COLUMN * (n_columns + 1)):
        # A column enters only at the top for the present signs.
        is_pulled = np.abs(gradient) > penalties * (1 + ENTRY_MARGIN)
        entering = at_top[:, None] & (signs == 0) & (penalties > 0) & is_pulled
        signs[entering] = np.sign(gradient[entering])
        if iteration:
            unfinished = ~at_top | entering.any(axis=1)
        if not unfinished.any():
            break

        active = ((signs != 0) | (penalties == 0))[unfinished]
        system = np.where(active[:, :, None] & active[:, None, :], information[unfinished], identity)
        step = np.zeros_like(beta)
        pull = (gradient - penalties * signs)[unfinished] * active
        step[unfinished] = np.linalg.solve(system, pull[:, :, None])[:, :, 0]

        # Stop where the first coefficient would change its sign, and let that one leave.
        crossing = signs * (beta + step) < 0
        reach = np.divide(-beta, step, out=np.ones_like(beta), where=crossing)
        length = reach.min(axis=1, keepdims=True)
        leaving = crossing & (reach == length)
        beta += length * step
        gradient -= np.matvec(information, length * step)
        beta[leaving] = signs[leaving] = 0
        at_top = ~leaving.any(axis=1)
    return beta
