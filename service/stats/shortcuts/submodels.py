"""Maximum likelihood for many submodels of one sample at once, each with its own rows and its own columns."""

from dataclasses import dataclass, fields

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, invert
from service.stats.fit.likelihood import Sample, expit, losses
from service.stats.fit.separation import LARGEST_VARIANCE
from service.stats.shortcuts.pairs import pairs, unpack_pairs

DECREMENT_TOLERANCE = 1e-12
"""Newton's method stops at a step of 1e-6 standard errors, which it still takes. ℓ is then right to rounding."""

SUPREMUM_TOLERANCE = 1e-10
"""Under separation the decrement is about what ℓ can still gain. Going further would leave H mostly rounding."""

MOST_ITERATIONS = 50
"""A finite maximum takes about five. Under separation the decrement falls by a factor of e with each."""

LONGEST_STEP = 4.0
"""Against overshooting, a step is shortened until it changes no row's log-odds by more than this plus their size."""

JITTER = 1e-12
"""Added to the diagonal of H, so that a singular one does not fail the whole batch."""

LARGEST_INFLATION = 1e6
"""Scaled columns whose variance inflation factors add up to more are taken to be dependent."""


@dataclass(frozen=True, eq=False)
class SubmodelFits:
    """m fits, each to its own `counts` (m, n) of the rows and its own `kept` (m, p) columns.

    β (m, p) and H⁻¹ (m, p, p) are zero outside those. ℓ (m,) is the supremum, or NaN where that was not reached. It is
    exactly 0 under complete separation, and β is then no stationary point. `is_finite` (m,) marks the true maxima.
    """

    counts: Floats
    kept: Bools
    beta: Floats
    inverse: Floats
    log_likelihood: Floats
    is_finite: Bools

    def take(self, places: Ints | Bools) -> "SubmodelFits":
        return SubmodelFits(*(getattr(self, field.name)[places] for field in fields(self)))

    def put(self, places: Ints, others: "SubmodelFits") -> None:
        for field in fields(self):
            getattr(self, field.name)[places] = getattr(others, field.name)


class SubmodelFitter:
    """Keeps the products of each two of the sample's columns, so that all the Hessians are one matrix product."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._pairs = sample, pairs(sample.x.T)
        self._identity = np.eye(sample.x.shape[1])
        self._longest_row = float(np.vecdot(sample.x, sample.x).max())

    def grams(self, weights: Floats) -> Floats:
        """(m, p, p): Xᵀ diag(w) X for each row of the weights (m, n)."""
        return unpack_pairs(weights @ self._pairs.T, len(self._identity))

    def has_full_rank(self, counts: Floats) -> Bools:
        inverses = invert(self.grams(counts) + JITTER * self._identity)
        full_rank: Bools = np.abs(np.einsum("mii->m", inverses)) * counts.sum(axis=1) < LARGEST_INFLATION
        return full_rank

    def maximise(self, counts: Floats, kept: Bools, start: Floats) -> SubmodelFits:
        """Newton's method for all at once. A column that is not kept gets a row of the identity in H, and no step."""
        sample, n_fits = self._sample, len(kept)
        no_inverses = np.zeros((n_fits, *self._identity.shape))
        fits = SubmodelFits(counts, kept, start.copy(), no_inverses, np.full(n_fits, np.nan), np.zeros(n_fits, bool))
        active = np.flatnonzero(np.isfinite(start).all(axis=1))
        for _ in range(MOST_ITERATIONS):
            if not len(active):
                break
            weights = sample.weighted(counts[active])
            eta = sample.logits(fits.beta[active])
            risks = expit(eta)
            gradients = (weights * (sample.y - risks)) @ sample.x
            both_kept = kept[active, :, None] & kept[active, None, :]
            information = self.grams(weights * risks * (1 - risks)) + JITTER * self._identity
            inverses = invert(np.where(both_kept, information, self._identity)) * both_kept
            steps = np.matvec(inverses, gradients)
            excess = np.abs(steps @ sample.x.T) / (LONGEST_STEP + np.abs(eta))
            fits.beta[active] += steps / excess.max(axis=1, initial=1, where=weights > 0)[:, None]

            # With q bounded, so small a decrement proves that the maximum is finite, as in `fit/separation.py`.
            is_bounded = np.abs(np.einsum("mii->m", inverses)) * self._longest_row < LARGEST_VARIANCE
            tolerances = np.where(is_bounded, DECREMENT_TOLERANCE, SUPREMUM_TOLERANCE)
            converged = np.abs(np.vecdot(steps, gradients)) < tolerances
            fits.log_likelihood[active[converged]] = -np.vecdot(weights[converged], losses(eta[converged], sample.y))
            fits.is_finite[active] = converged & is_bounded
            separated = self._separates_all(eta, weights)
            fits.log_likelihood[active[separated]] = 0
            done = converged | separated
            fits.inverse[active[done]] = inverses[done]
            active = active[~done]
        return fits

    def _separates_all(self, eta: Floats, weights: Floats) -> Bools:
        """Whether β puts every row on its own side. An offset does not grow with β, so with one that proves nothing."""
        on_own_side = ((2 * self._sample.y - 1) * eta > 0) | (weights == 0)
        separates: Bools = on_own_side.all(axis=1) & (self._sample.offset is None)
        return separates
