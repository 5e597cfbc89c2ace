"""Each row's log-odds from Firth's estimate without it, by a series with an error estimate.

The notation is that of `reference.py` and `firth_reference.py`. Leaving out row i takes its term from ℓ, and multiplies
|H| by 1 − hᵢ. So the fold's objective is the full one, less that term, plus ½·log(1 − hᵢ). Write k = wᵢ/(1 − hᵢ),
C = T[zᵢ, zᵢ, zᵢ] and q* = xᵢᵀ(H + S)⁻¹xᵢ. To second order, row i's own log-odds change by

    Δ = t·q* − ½t²C + ½kC,   where t = aᵢ(μ(ηᵢ + Δ) − yᵢ) − ½sᵢqᵢ/(1 − hᵢ).

The fold's intercept is then refitted by one Newton step. docs/resampling.md sets out the error estimate.
"""

from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Floats, gram, quadratic
from service.stats.fit.likelihood import expit, variance
from service.stats.shortcuts.firth_reference import FirthReference
from service.stats.shortcuts.series import RISK_ERROR, quartic_ratios

LARGEST_LEVERAGE = 0.5
LONGEST_FIRST_STEP = 0.1
"""The penalty's derivatives grow quickly with leverage, so the series is trusted only for short moves."""

T_TOLERANCE = 1e-9
"""The last Newton step in t. It changes a log-odds by q times this, far below RISK_ERROR."""

MOST_ITERATIONS = 5
"""Newton's method needs three or four wherever the series is accurate."""


@dataclass(frozen=True, eq=False)
class _Expansion:
    """For each row: t (NaN where it was not found), k, C, and η + Δ."""

    t: Floats
    k: Floats
    cubic: Floats
    logits: Floats


def held_out_logits(reference: FirthReference) -> Floats:
    """(n,), in O(np³). NaN for a row whose risk the series cannot vouch for."""
    remaining = 1 - reference.leverages
    largest_products = reference.tight_move_bounds(reference.sample.x @ reference.fit.inverse)
    with np.errstate(all="ignore"):
        expansion = _expand(reference)
        shifted_logits = expansion.logits + reference.intercept_shift
        intercept_changes, intercept_errors = _refit_intercepts(reference, expansion, largest_products)
        logit_errors = (_series_errors(reference, expansion, largest_products) + intercept_errors) / remaining
        trusted = variance(shifted_logits) * logit_errors <= RISK_ERROR
        trusted &= np.abs(expansion.t) * largest_products < LONGEST_FIRST_STEP * remaining
    trusted &= reference.leverages < LARGEST_LEVERAGE
    if reference.separated_rows is not None and len(reference.separated_rows) == 1:
        trusted[reference.separated_rows] = False  # Without its only separated row, a fold may need no penalty.
    return np.where(trusted, shifted_logits + intercept_changes, np.nan)


def _expand(reference: FirthReference) -> _Expansion:
    """Solve the module's two equations for t, by Newton's method in every row at once."""
    sample = reference.sample
    remaining = 1 - reference.leverages
    k = reference.curvatures / remaining
    cubic = reference.third_derivative.along_rows()
    penalised_q = quadratic(sample.x, reference.penalised_inverse)
    penalty_gradients = 0.5 * reference.skews * reference.q / remaining

    def logits_at(t: Floats) -> Floats:
        return reference.eta + t * penalised_q + 0.5 * (k - t * t) * cubic

    t = np.zeros(len(k))
    for _ in range(MOST_ITERATIONS):
        logits = logits_at(t)
        mismatch = sample.weighted(expit(logits) - sample.y) - penalty_gradients - t
        slope = 1 - sample.weighted(variance(logits)) * (penalised_q - t * cubic)
        step = mismatch / slope
        t += step
        if np.abs(step).max() < T_TOLERANCE:
            break
    t[~(np.abs(step) < T_TOLERANCE)] = np.nan
    return _Expansion(t, k, cubic, logits_at(t))


def _series_errors(reference: FirthReference, expansion: _Expansion, largest_products: Floats) -> Floats:
    """(n,): the size of what Δ leaves out. `largest_products` bounds |zᵢ·zⱼ| over all rows j."""
    q, t, k = reference.q, expansion.t, expansion.k
    second_order_size = t * t + k
    quartic = quartic_ratios(reference)
    # The squared length of the difference that S makes to the row's direction H⁻¹xᵢ.
    difference = reference.penalised_inverse - reference.fit.inverse
    direction_changes = quadratic(reference.sample.x, difference @ reference.information @ difference)

    next_derivatives = 2 * second_order_size * quartic * np.maximum(largest_products, q)
    own_leverage_change = k * np.abs(t) * q * (q * q + np.abs(expansion.cubic))
    penalty_in_second_order = 1.5 * second_order_size * np.sqrt(np.abs(q * quartic * direction_changes))
    errors: Floats = next_derivatives + own_leverage_change + penalty_in_second_order
    return errors


def _refit_intercepts(
    reference: FirthReference, expansion: _Expansion, largest_products: Floats
) -> tuple[Floats, Floats]:
    """How much each fold's correction of the intercept differs from the reference's, and the error in that, (n,) each.

    The correction makes Σ a(y − μ) zero over the fold's rows. One Newton step is that sum over the sum of their w.
    """
    sample, inverse = reference.sample, reference.fit.inverse
    t, k, shift = expansion.t, expansion.k, reference.intercept_shift
    curvatures = sample.weighted(variance(reference.eta + shift))
    fold_curvatures = curvatures.sum() - curvatures

    # The sum is zero in the reference fit. The fold loses the row's own term, and its move changes all the others.
    lost_term = sample.weighted(expit(expansion.logits + shift) - sample.y)
    first_order = t * (sample.x @ (reference.penalised_inverse @ (curvatures @ sample.x)))
    second_order = 0.5 * k * quadratic(sample.x, inverse @ gram(sample.x, reference.skews) @ inverse)
    changes = (lost_term - first_order - second_order) / fold_curvatures

    newton_error = np.abs(changes) * (np.abs(changes) + np.abs(t) * largest_products)
    shift_in_second_order = abs(shift) * (t * t + k) * reference.q / fold_curvatures
    return changes, newton_error + shift_in_second_order
