"""Leave-one-out log-odds for all rows in linear time, by a series with an error estimate.

In coordinates where H = I, leaving out row i changes its own η by Δ = t·q − ½t²·T[z, z, z] + O(t³), where
t = μ(η + Δ) − y, q = |z|², and T is the third derivative of −ℓ.
"""

import numpy as np
from numpy.typing import NDArray

from service.stats.arrays import Bools, Floats, blocks, gram, quadratic
from service.stats.chord import Neighbourhood
from service.stats.likelihood import expit, variance
from service.stats.separation import LARGEST_VARIANCE

ACCURACY = 5e-7
OUTLIERS = 64


def held_out_logits(full: Neighbourhood) -> tuple[Floats, Bools]:
    """Each row's log-odds from the fit without it, and whether its risk is within ACCURACY. Refit the others."""
    x, y, eta, w, q = full.sample.x, full.sample.y, full.fit.point.eta, full.weights, full.q
    if x.shape[1] ** 2 > len(y) or not full.fit.is_well_conditioned or full.exposure.max() >= LARGEST_VARIANCE:
        return eta.copy(), np.zeros(len(y), bool)
    mu = expit(eta)
    cubic = _cubic_terms(x, full.fit.point.information, w * (1 - 2 * mu))
    fourth = quadratic(x, full.fit.inverse @ gram(x, w * q) @ full.fit.inverse)
    trusted = _has_maximum(full, np.abs(y - mu))
    logits = np.empty(len(y))
    for rows in blocks(len(y), 8):
        with np.errstate(all="ignore"):
            t, logits[rows], solved = _solve(eta[rows], y[rows], q[rows], cubic[rows])
            error = 2 / 3 * np.abs(t * t * t) * w[rows] * q[rows] * fourth[rows] / (1 - w[rows] * q[rows])
        trusted[rows] &= solved & (error <= ACCURACY)
    return np.where(trusted, logits, eta), trusted


def _has_maximum(full: Neighbourhood, residual: Floats) -> Bools:
    """Each fold's own proof: its first Newton step moves no η by ½. On a rare level, a tiny w would hide separation."""
    x, q, exposure = full.sample.x, full.q, full.exposure
    room = 0.5 * (1 - full.weights * q)
    proved: Bools = residual * np.sqrt(q * exposure.max()) < room
    # One outlier spoils the bound |zᵢ·zⱼ| ≤ √(qᵢqⱼ) for every fold, so take those products exactly.
    doubtful = np.flatnonzero(~proved)
    if len(doubtful):
        outlying = np.argsort(exposure)[-OUTLIERS:]
        pulls = x[outlying] @ full.fit.inverse / full.leeway[outlying, None]
        for rows in (doubtful[part] for part in blocks(len(doubtful), OUTLIERS)):
            move = np.maximum(np.abs(pulls @ x[rows].T).max(axis=0), np.sqrt(q[rows] * exposure[outlying[0]]))
            proved[rows] = residual[rows] * move < room[rows]
    return proved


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


def _cubic_terms(x: Floats, information: Floats, third: Floats) -> Floats:
    """T[zᵢ, zᵢ, zᵢ] for every row, with T = Σ thirdⱼ zⱼ⊗zⱼ⊗zⱼ. A second-order term, so single precision is ample."""
    whiten = np.linalg.inv(np.linalg.cholesky(information))
    first, second = np.triu_indices(len(whiten))
    parts = list(blocks(len(x), len(first) // 4, fewest=256))
    whitened = [(whiten @ x[rows].T).astype(np.float32) for rows in parts]
    tensor = np.zeros((len(whiten), len(first)))
    for rows, z in zip(parts, whitened, strict=True):
        tensor += (z * third[rows].astype(np.float32)) @ _pairs(z).T
    folded = (tensor * np.where(first == second, 1, 2)).astype(np.float32)
    return np.concatenate([np.einsum("ji,ji->i", folded @ _pairs(z), z) for z in whitened], dtype=np.float64)


def _pairs(z: NDArray[np.float32]) -> NDArray[np.float32]:
    """The upper triangle of z⊗z, for z (p, rows)."""
    pairs, start = np.empty((len(z) * (len(z) + 1) // 2, z.shape[1]), np.float32), 0
    for j, row in enumerate(z):
        np.multiply(row, z[j:], out=pairs[start : start + len(z) - j])
        start += len(z) - j
    return pairs
