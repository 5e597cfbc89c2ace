"""Firth's estimate on all rows, as the start for each fold's. The notation is that of `reference.py`.

The estimate maximises ℓ + ½·log|H| (Firth 1993). Its intercept is then refitted with the slopes held, so that the mean
risk is the event rate (Puhr et al. 2017).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from service.stats.arrays import Floats, Ints, gram, invert
from service.stats.fit.estimators import COLD_START_ROWS, Estimate
from service.stats.fit.likelihood import Sample, likelihood, variance
from service.stats.fit.newton import Fit
from service.stats.fit.separation import separated_rows
from service.stats.shortcuts.arrowhead import LevelLayout
from service.stats.shortcuts.reference import ReferenceFit
from service.stats.shortcuts.third_derivative import ThirdDerivative

LARGEST_SAFE_Q = 15.0
"""A row whose q is larger can give the objective a second peak, at which that row has far more weight."""


@dataclass(frozen=True, eq=False)
class FirthReference(ReferenceFit):
    """`fit` is the unpenalised likelihood at Firth's maximum, and `intercept_shift` is what refitting added there.

    Where Firth's estimate was taken only because of separation, `separated_rows` holds the rows that the separating
    direction fits perfectly. A fold that keeps one is separated too. Any other fold may have a finite maximum.
    """

    intercept_shift: float = 0.0
    separated_rows: Ints | None = None

    @classmethod
    def of(cls, sample: Sample, found: Estimate, for_separation: bool) -> Self:
        point = likelihood(sample, found.fit.beta)
        unpenalised = Fit(point, point.inverse(), np.zeros_like(point.beta), [], converged=True)
        separated = None
        if for_separation and found.separation is not None:
            separated = np.flatnonzero(separated_rows(sample, found.separation))
        return cls(sample, unpenalised, intercept_shift=found.beta[0] - point.beta[0], separated_rows=separated)

    @property
    def shares_peak_with_refits(self) -> bool:
        """Whether folds that start here end where plain refits do. In a small sample those start from scratch."""
        return len(self.q) > 2 * COLD_START_ROWS or bool(self.q.max() < LARGEST_SAFE_Q)

    @cached_property
    def third_derivative(self) -> ThirdDerivative:
        return ThirdDerivative(self)

    @cached_property
    def penalty_information(self) -> Floats:
        """S, (p, p): the negative Hessian of ½·log|H|, which is ½ tr(H⁻¹ ∂H H⁻¹ ∂H) − ½ tr(H⁻¹ ∂²H)."""
        second_derivatives = self.curvatures * (1 - 6 * variance(self.eta))
        return (self.third_derivative.squared() - gram(self.sample.x, second_derivatives * self.q)) / 2

    @cached_property
    def penalised_inverse(self) -> Floats:
        """(H + S)⁻¹."""
        return invert(self.information + self.penalty_information)

    @cached_property
    def layout(self) -> LevelLayout:
        return LevelLayout.of(self.sample.x)
