"""Leave-one-out log-odds for all rows in linear time, by a series with an error estimate.

In coordinates where H = I, leaving out row i changes its own η by Δ = t·q − ½t²·T[z, z, z] + O(t³), where
t = μ(η + Δ) − y, q = |z|², and T is the third derivative of −ℓ.
"""

import numpy as np

from service.stats.arrays import Bools, Floats, blocks, gram, invert, quadratic
from service.stats.fit.likelihood import expit, skew, variance
from service.stats.fit.separation import LARGEST_VARIANCE
from service.stats.shortcuts.chord import Neighbourhood
from service.stats.shortcuts.cubic import ThirdDerivative
from service.stats.shortcuts.firth_chord import FirthNeighbourhood

ACCURACY = 5e-7
OUTLIERS = 64


def held_out_logits(full: Neighbourhood) -> tuple[Floats, Bools]:
    """Each row's log-odds from the fit without it, and whether its risk is within ACCURACY. Refit the others."""
    x, eta = full.sample.x, full.fit.point.eta
    if x.shape[1] ** 2 > len(x) or not full.fit.is_well_conditioned or full.exposure.max() >= LARGEST_VARIANCE:
        return eta.copy(), np.zeros(len(x), bool)
    fourth = quadratic(x, full.fit.inverse @ gram(x, full.weights * full.q) @ full.fit.inverse)
    with np.errstate(all="ignore"):
        logits, trusted = _firth(full, fourth) if isinstance(full, FirthNeighbourhood) else _plain(full, fourth)
    return np.where(trusted, logits, eta), trusted


def _plain(full: Neighbourhood, fourth: Floats) -> tuple[Floats, Bools]:
    y, eta, w, q = full.sample.y, full.fit.point.eta, full.weights, full.q
    cubic, logits = ThirdDerivative(full.sample.x, full.fit.point).along_rows(), np.empty(len(y))
    # Each fold's proof of a maximum: its first Newton step moves no η by ½. A tiny w would hide separation.
    residual, room = np.abs(y - expit(eta)), 0.5 * (1 - w * q)
    trusted = residual * _moves(full, residual * np.sqrt(q * full.exposure.max()) >= room) < room
    for rows in blocks(len(y), 8):
        t, logits[rows], solved = _solve(eta[rows], y[rows], q[rows], cubic[rows])
        error = 2 / 3 * np.abs(t * t * t) * w[rows] * q[rows] * fourth[rows] / (1 - w[rows] * q[rows])
        trusted[rows] &= solved & (error <= ACCURACY)
    return logits, trusted


def _firth(full: FirthNeighbourhood, fourth: Floats) -> tuple[Floats, Bools]:
    """The fold's objective is the full one less ℓᵢ, plus ½·log(1 − wq). Its intercept is then corrected anew."""
    x, y, point, inverse, w, q = full.sample.x, full.sample.y, full.fit.point, full.fit.inverse, full.weights, full.q
    softer, cubic, rest = invert(point.information + full.stiffness), full.third.along_rows(), 1 - w * q
    lost, pulled = w / rest, y + 0.5 * skew(point.eta) * q / rest
    t, logits, solved = _solve(point.eta + 0.5 * lost * cubic, pulled, quadratic(x, softer), cubic)

    logits += full.shift
    corrected = variance(point.eta + full.shift)
    bend = quadratic(x, inverse @ gram(x, skew(point.eta)) @ inverse)
    total = corrected.sum() - corrected
    nudge = (expit(logits) - y - t * (x @ (softer @ (corrected @ x))) - 0.5 * lost * bend) / total

    # What is left out: the next derivatives of ℓ and of the penalty, the change in the row's own leverage, the
    # penalty's share of the second-order term, and the curvature of the intercept's equation.
    move, gap, force = _moves(full, np.ones(len(y), bool)), softer - inverse, t * t + lost
    error = 2 * force * fourth * np.maximum(move, q) + lost * np.abs(t) * q * (q * q + np.abs(cubic))
    error += 1.5 * force * np.sqrt(np.abs(q * fourth * quadratic(x, gap @ point.information @ gap)))
    error += np.abs(nudge) * (np.abs(nudge) + np.abs(t) * move) + abs(full.shift) * force * q / total
    trusted = solved & (np.abs(t) * move < 0.1 * rest) & (rest > 0.5) & (variance(logits) * error / rest <= ACCURACY)
    if full.witnesses is not None and len(full.witnesses) < 2:
        trusted[full.witnesses] = False
    return logits + nudge, trusted


def _moves(full: Neighbourhood, closely: Bools) -> Floats:
    """For each row, a bound on |zᵢ·zⱼ| over all rows j.

    One outlier spoils the plain bound √(qᵢqⱼ) for every row, so the outliers' products are taken for those marked.
    """
    x, q, exposure = full.sample.x, full.q, full.exposure
    moves: Floats = np.sqrt(q * exposure.max())
    marked = np.flatnonzero(closely)
    if len(marked):
        outlying = np.argpartition(exposure, -min(OUTLIERS, len(q)))[-OUTLIERS:]
        pulls = x[outlying] @ full.fit.inverse / full.leeway[outlying, None]
        for rows in (marked[part] for part in blocks(len(marked), OUTLIERS, fewest=1024)):
            moves[rows] = np.maximum(np.abs(pulls @ x[rows].T).max(axis=0), np.sqrt(q[rows] * exposure[outlying[0]]))
    return moves


def _solve(eta: Floats, y: Floats, q: Floats, cubic: Floats) -> tuple[Floats, Floats, Bools]:
    """Scalar Newton for t, in every row at once."""
    t = np.zeros(len(y))
    for _ in range(5):
        logits = eta + t * (q - 0.5 * t * cubic)
        step = (expit(logits) - y - t) / (1 - variance(logits) * (q - t * cubic))
        t += step
        if np.abs(step).max() < 1e-9:
            break
    return t, eta + t * (q - 0.5 * t * cubic), np.abs(step) < 1e-9
