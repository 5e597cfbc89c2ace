"""Each row's log-odds from the fit without its patient, in linear time. The notation is that of `reference.py`.

A patient's few rows i are a small change to H, so the series of `series.py` holds with a vector in place of t. The
fold's coefficients differ from the reference fit's by

    δ = u − ½H⁻¹T[u, u, ·] + O(|u|³),   where u = H⁻¹ Σ aᵢ(μ(ηᵢ + xᵢ·δ) − yᵢ) xᵢ.

Iterating these two equations converges at a rate of at most the patient's leverage, h = Σ hᵢ. The next term changes
row i's log-odds by at most ⅔ √(qᵢ · uᵀHu) · uᵀMu / (1 − h)².
"""

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, sum_by
from service.stats.fit.likelihood import expit, variance
from service.stats.shortcuts.reference import ReferenceFit
from service.stats.shortcuts.series import LONGEST_FIRST_STEP, RISK_ERROR
from service.stats.shortcuts.third_derivative import ThirdDerivative

LARGEST_LEVERAGE = 0.25
"""Beyond this the iteration is slow, and u is no longer close to the fold's first Newton step."""

MOST_ITERATIONS = 12
"""At the largest leverage, enough to take a change of ½ in η below the tolerance."""

LOGIT_TOLERANCE = 1e-7
"""What the iteration may leave undone. It counts towards the error estimate."""


def held_out_logits(reference: ReferenceFit, patients: Ints) -> Floats:
    """(n,), for patients numbered from 0. NaN in every row of a patient for whom the series cannot vouch."""
    leverages = np.bincount(patients, reference.leverages)
    usable = leverages < LARGEST_LEVERAGE

    with np.errstate(all="ignore"):
        u, logits, _ = _iterate(reference, patients, usable, reference.eta, reference.eta)
        second_order = _own_changes(reference, patients, ThirdDerivative(reference).second_order_moves(u))
        u, logits, undone = _iterate(reference, patients, usable, reference.eta + second_order, logits + second_order)

        lengths = np.sqrt(np.vecdot(u @ reference.information, u))
        next_terms = 2 / 3 * lengths * np.vecdot(u @ reference.quartic_form, u)
        whitened_errors = (next_terms + undone) / (1 - leverages) ** 2
        accurate = variance(logits) * np.sqrt(reference.q) * whitened_errors[patients] <= RISK_ERROR

    usable &= np.bincount(patients, ~accurate) == 0
    # u stands in for the first Newton step, so it is held to half of that step's limit.
    doubtful = np.flatnonzero(usable & (lengths * np.sqrt(reference.largest_q) >= LONGEST_FIRST_STEP / 2))
    if len(doubtful):
        usable[doubtful] = reference.tight_move_bounds(u[doubtful]) < LONGEST_FIRST_STEP / 2
    return np.where(usable[patients], logits, np.nan)


def _iterate(
    reference: ReferenceFit, patients: Ints, usable: Bools, base_logits: Floats, logits: Floats
) -> tuple[Floats, Floats, Floats]:
    """Solve for u (patients, p), where each row's log-odds are its `base_logits` plus xᵢ·u, starting from `logits`.

    Also gives those log-odds, and for each patient a bound on the length √(dᵀHd) of the next step d.
    """
    sample = reference.sample
    root_q = np.sqrt(reference.q)
    for _ in range(MOST_ITERATIONS):
        t = sample.weighted(expit(logits) - sample.y)
        u = sum_by(patients, sample.x * t[:, None]) @ reference.fit.inverse
        logits = base_logits + _own_changes(reference, patients, u)
        next_t = sample.weighted(expit(logits) - sample.y)
        undone = np.bincount(patients, np.abs(next_t - t) * root_q).astype(np.float64, copy=False)
        if (undone[patients] * root_q)[usable[patients]].max(initial=0) < LOGIT_TOLERANCE:
            break
    return u, logits, undone


def _own_changes(reference: ReferenceFit, patients: Ints, moves: Floats) -> Floats:
    """(n,): the change in each row's log-odds under its own patient's move, for moves (patients, p)."""
    changes: Floats = np.einsum("ji,ji->i", reference.sample.x.T, moves.T.take(patients, axis=1))
    return changes
