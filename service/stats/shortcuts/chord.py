"""Many folds refitted at once by the chord method: Newton's method with each fold's H held at the reference fit.

An iteration for a whole batch is then two matrix products. The notation is that of `reference.py`. Each function gives
coefficients (m, p), which are NaN for a fold that did not converge to a finite maximum near the reference fit.
"""

from collections.abc import Callable

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, blocks, gram, invert
from service.stats.fit.likelihood import expit, ridge_weights
from service.stats.shortcuts.reference import ReferenceFit
from service.stats.splits import Counts

Steps = Callable[[Ints, Floats], Floats]
"""From some folds' indices (k,) and their moves so far (k, p) to their next steps (k, p)."""

LOGIT_TOLERANCE = 2e-7
"""The change in any η that may be left. A risk changes by a quarter of it, which leaves room for slow convergence."""

MOST_ITERATIONS = 50
"""A fold that needs more is quicker by the ordinary fit."""

SINGULAR = 1e6
"""A fold that has this many times less information than the whole sample, in some direction, has lost a column."""

JITTER = 1e-9
"""This share of H is added to each fold's, so that a singular one is set aside and does not fail the whole batch."""

LOGITS_PER_RISK = 10
"""LOGIT_TOLERANCE times this, at the logistic curve's steepest slope of ¼, is 5e-7 in a risk."""

QUICK_RATE = 0.2
"""While each step is under this share of the one before, all later ones add up to a quarter of it."""


def refit(reference: ReferenceFit, counts: Counts) -> Floats:
    """The fit to each of m resamples."""
    full = reference.information
    information = np.empty((len(counts), *full.shape))
    gradients = np.empty((len(counts), len(full)))
    for fold, count in enumerate(counts):
        changed = np.flatnonzero(count != 1)
        x = reference.sample.x.T.take(changed, axis=1).T
        extra_copies = count[changed] - 1.0
        information[fold] = (1 + JITTER) * full + gram(x, extra_copies * reference.curvatures[changed])
        gradients[fold] = (extra_copies * reference.residuals[changed]) @ x
    inverses = invert(information)
    usable = np.abs(np.einsum("mij,ij->m", inverses, full)) < SINGULAR
    return solve(reference, inverses, np.matvec(inverses, gradients), usable, counts)


def solve(
    reference: ReferenceFit, inverses: Floats, first_moves: Floats, usable: Bools, counts: Counts | None = None
) -> Floats:
    """Go on from `first_moves` (m, p) with each `usable` fold's H⁻¹ (m, p, p). Without counts, all rows count once."""

    def steps(folds: Ints, moves: Floats) -> Floats:
        chosen = slice(None) if len(folds) == len(inverses) else folds  # A slice makes no copy.
        gradients = _gradients(reference, moves, None if counts is None else counts[chosen])
        found: Floats = np.matvec(inverses[chosen], gradients)
        return found

    return reference.beta + iterate(reference, steps, first_moves, usable, np.ones(len(inverses)))


def leave_out(reference: ReferenceFit, rows: Ints, tolerance: float = LOGIT_TOLERANCE) -> Floats:
    """The fit without each of m rows, converged only as far as that row's own risk needs.

    By Sherman and Morrison, the inverse of H less row i is H⁻¹ + dᵢdᵢᵀ wᵢ/(1 − hᵢ), where dᵢ = H⁻¹xᵢ.
    """
    left_out = reference.sample.take(rows)
    eta = reference.eta[rows]
    weights = left_out.weighted(np.ones(len(rows)))
    directions = left_out.x @ reference.fit.inverse
    remaining = np.maximum(1 - reference.leverages[rows], 1 / SINGULAR)
    gains = reference.curvatures[rows] / remaining

    def steps(folds: Ints, moves: Floats) -> Floats:
        x = left_out.x[folds]
        own_residuals = weights[folds] * (left_out.y[folds] - expit(eta[folds] + np.vecdot(x, moves)))
        gradients = _gradients(reference, moves, None) - own_residuals[:, None] * x
        along: Floats = gains[folds] * np.vecdot(directions[folds], gradients)
        return gradients @ reference.fit.inverse + along[:, None] * directions[folds]

    first_moves = directions * (-reference.residuals[rows] / remaining)[:, None]
    usable = remaining > 1 / SINGULAR
    return reference.beta + iterate(
        reference, steps, first_moves, usable, own_relevance(reference, rows), tolerance=tolerance
    )


def iterate(
    reference: ReferenceFit,
    steps: Steps,
    first_moves: Floats,
    usable: Bools,
    relevance: Floats,
    is_chord: bool = True,
    tolerance: float = LOGIT_TOLERANCE,
) -> Floats:
    """Step until less than `tolerance` is left to go. Gives the moves (m, p), or NaN where steps stop shrinking.

    What is left is taken to be the last step, but less where convergence is known to be quick. Then only its share
    `relevance` (m,) counts. The chord method is quick while no η has moved by D < ½: the true H is then within a factor
    e^D of the one held (Bach 2010), so less than 2D of the last step is left. Other steps must be seen to shrink fast.
    """
    moves = first_moves.copy()
    converged = np.zeros(len(moves), bool)
    last_sizes = np.full(len(moves), np.inf)
    active = np.flatnonzero(usable)
    for _ in range(MOST_ITERATIONS):
        if not len(active):
            break
        step = steps(active, moves[active])
        moves[active] += step
        sizes = reference.move_bounds(step)
        if is_chord:
            distances = reference.move_bounds(moves[active]) + sizes
            shares_left = np.where(distances < 0.5, 2 * distances * relevance[active], 1)
        else:
            shares_left = np.where(sizes < QUICK_RATE * last_sizes[active], relevance[active], 1)
        converged[active] = sizes * shares_left < tolerance
        shrinking = sizes < last_sizes[active]
        last_sizes[active] = sizes
        active = active[shrinking & ~converged[active]]
    converged[converged] = reference.stays_near(moves[converged])
    moves[~converged] = np.nan
    return moves


def own_relevance(reference: ReferenceFit, rows: Ints) -> Floats:
    """The `relevance` for folds that score only these rows. A move changes ηᵢ by at most √(qᵢ/max q) of its bound."""
    shares: Floats = np.sqrt(np.abs(reference.q[rows] / reference.largest_q))
    return np.minimum(shares / LOGITS_PER_RISK, 1)


def _gradients(reference: ReferenceFit, moves: Floats, counts: Counts | None) -> Floats:
    """(m, p): ∇ℓ after each move, less the penalty's. One array is reused from the log-odds to the residuals."""
    sample = reference.sample
    n_rows, n_columns = sample.x.shape
    gradients = -ridge_weights(reference.penalty, n_columns) * (reference.beta + moves)
    for rows in blocks(n_rows, len(moves) + n_columns, fewest=256):
        cells = -moves @ sample.x[rows].T
        cells -= reference.eta[rows]
        with np.errstate(over="ignore"):
            np.exp(cells, out=cells)
        cells += 1
        risks = np.reciprocal(cells, out=cells)
        residuals = np.subtract(sample.y[rows], risks, out=cells)
        if counts is not None:
            residuals *= counts[:, rows]
        if sample.weights is not None:
            residuals *= sample.weights[rows]
        gradients += residuals @ sample.x[rows]
    return gradients
