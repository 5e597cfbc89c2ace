"""The fit to all rows, from which the shortcuts reach each fold's fit.

The notation holds for the whole package. Row j has the terms xⱼ, the sampling weight aⱼ, the log-odds ηⱼ and the risk
μⱼ. Its curvature is wⱼ = aⱼμⱼ(1 − μⱼ), and H = Σ wⱼxⱼxⱼᵀ, plus any ridge penalty. With H = LLᵀ, the whitened row is
zⱼ = L⁻¹xⱼ. Then qⱼ = |zⱼ|² is the variance of ηⱼ, and hⱼ = wⱼqⱼ is the row's leverage. A *move* is a change in β.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from service.stats.arrays import Bools, Floats, blocks, gram, invert, quadratic
from service.stats.fit.likelihood import Sample, expit, skew, variance
from service.stats.fit.newton import Fit

LARGEST_MOVE = 5.0
"""A fold that moves some log-odds further than this may be separated: far out, a flat likelihood looks like a peak."""

NEGLIGIBLE_MARGIN = 20.0
"""A row whose log-odds are this far on its outcome's side has a residual under 2e-9, and no say in the fit."""

N_OUTLIERS = 64
"""How many of the rows with the largest q are looked at one by one, where a bound for all rows is too loose."""


@dataclass(frozen=True, eq=False)
class ReferenceFit:
    """A converged fit to the whole sample, by maximum likelihood or with a ridge `penalty`."""

    sample: Sample
    fit: Fit
    penalty: float = 0.0

    @property
    def beta(self) -> Floats:
        """(p,): where `eta` and `information` were evaluated."""
        return self.fit.point.beta

    @property
    def eta(self) -> Floats:
        return self.fit.point.eta

    @property
    def information(self) -> Floats:
        """H, (p, p)."""
        return self.fit.point.information

    @cached_property
    def residuals(self) -> Floats:
        """(n,): a(y − μ)."""
        return self.sample.weighted(self.sample.y - expit(self.eta))

    @cached_property
    def curvatures(self) -> Floats:
        """(n,): w."""
        return self.sample.weighted(variance(self.eta))

    @cached_property
    def skews(self) -> Floats:
        """(n,): the derivative of w in η, which is s = w(1 − 2μ)."""
        return self.sample.weighted(skew(self.eta))

    @cached_property
    def q(self) -> Floats:
        return quadratic(self.sample.x, self.fit.inverse)

    @cached_property
    def leverages(self) -> Floats:
        return self.curvatures * self.q

    @cached_property
    def cholesky(self) -> Floats:
        """L, (p, p)."""
        return np.linalg.cholesky(self.information).astype(np.float64, copy=False)

    @cached_property
    def whitened(self) -> NDArray[np.float32]:
        """(p, n): each z. It enters only second-order terms and error estimates, so single precision is ample."""
        x, whiten = self.sample.x, invert(self.cholesky)
        z = np.empty(x.shape[::-1], np.float32)
        for rows in blocks(*x.shape):
            z[:, rows] = whiten @ x[rows].T
        return z

    @cached_property
    def quartic_form(self) -> Floats:
        """M = Σ wⱼqⱼ xⱼxⱼᵀ, (p, p). For any move d, Σ wⱼ(xⱼ·d)⁴ ≤ dᵀHd · dᵀMd, by Cauchy–Schwarz."""
        return gram(self.sample.x, self.leverages)

    @cached_property
    def move_units(self) -> Floats:
        """(n,): the unit in which a change in each row's η is measured.

        It is 1, except for an outlier that is fitted so well that it would still have no say after a longer move.
        """
        margins = (2 * self.sample.y - 1) * self.eta
        return np.maximum((margins - NEGLIGIBLE_MARGIN) / LARGEST_MOVE, 1.0)

    @cached_property
    def scaled_q(self) -> Floats:
        """(n,): q in `move_units`."""
        return self.q / self.move_units**2

    @cached_property
    def largest_q(self) -> float:
        return float(self.scaled_q.max())

    def move_bounds(self, moves: Floats) -> Floats:
        """For each of the moves d (m, p), a bound on how far it takes any row's η: √(dᵀHd · max q)."""
        squared_lengths = np.abs(np.vecdot(moves @ self.information, moves))
        bounds: Floats = np.sqrt(squared_lengths * self.largest_q)
        return bounds

    def tight_move_bounds(self, moves: Floats) -> Floats:
        """The same, for when one outlier's q spoils `move_bounds`: the outliers' own changes are worked out."""
        n_outliers = min(N_OUTLIERS, len(self.q))
        outliers = np.argpartition(self.scaled_q, -n_outliers)[-n_outliers:]
        outlier_terms = self.sample.x[outliers] / self.move_units[outliers, None]
        bounds: Floats = self.move_bounds(moves) * np.sqrt(self.scaled_q[outliers].min() / self.largest_q)
        for part in blocks(len(moves), n_outliers, fewest=1024):
            outlier_changes = np.abs(outlier_terms @ moves[part].T)
            bounds[part] = np.maximum(bounds[part], outlier_changes.max(axis=0))
        return bounds

    def stays_near(self, moves: Floats) -> Bools:
        """Which of the moves (m, p) take no row's η further than LARGEST_MOVE."""
        near = self.move_bounds(moves) <= LARGEST_MOVE
        for doubtful in np.flatnonzero(~near):
            changes = self.sample.x @ moves[doubtful] / self.move_units
            near[doubtful] = np.abs(changes).max() <= LARGEST_MOVE
        return near
