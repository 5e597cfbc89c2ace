"""Rubin's rules: one estimate, with its covariance and tests, from the fits to m imputed samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from service.stats.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Pooled:
    """`betas` (m, p) are the fits, and `within` (p, p) is the mean of their covariances.

    `complete_df` is the residual degrees of freedom that a sample without gaps would have.
    """

    betas: Floats
    within: Floats
    complete_df: float

    @property
    def beta(self) -> Floats:
        mean: Floats = self.betas.mean(axis=0)
        return mean

    @cached_property
    def between(self) -> Floats:
        """(1 + 1/m)·B, where B is the covariance of the fits: what the gaps add."""
        m, deviations = len(self.betas), self.betas - self.beta
        return deviations.T @ deviations * ((1 + 1 / m) / (m - 1))

    @property
    def covariance(self) -> Floats:
        return self.within + self.between

    def transformed(self, matrix: Floats) -> "Pooled":
        """For the coefficients matrix·β."""
        return Pooled(self.betas @ matrix.T, matrix @ self.within @ matrix.T, self.complete_df)

    def degrees_of_freedom(self) -> Floats:
        """(p,): of each coefficient's t distribution."""
        return self._barnard_rubin(self.between.diagonal() / self.covariance.diagonal(), len(self.betas) - 1)

    def variance_increase(self, group: Ints) -> float:
        """r = tr((1 + 1/m)·B·W⁻¹)/k: by how much the gaps raise the variance of k coefficients, on average."""
        return float(np.sum(self._within_inverse(group) * self.between[np.ix_(group, group)])) / len(group)

    def chi2(self, group: Ints) -> float:
        """βᵀW⁻¹β/(1 + r): k times the statistic D₁ of Li, Raghunathan and Rubin (1991)."""
        beta = self.beta[group]
        return float(beta @ self._within_inverse(group) @ beta) / (1 + self.variance_increase(group))

    def p_value(self, group: Ints) -> float:
        """D₁ against F. For one coefficient this is its t test.

        The k coefficients estimate r together, on k(m − 1) degrees of freedom.
        """
        increase, k = self.variance_increase(group), len(group)
        df = self._barnard_rubin(np.array(increase / (1 + increase)), k * (len(self.betas) - 1))
        return float(scipy.special.fdtrc(k, df, self.chi2(group) / k))

    def _barnard_rubin(self, share: Floats, between_df: int) -> Floats:
        """Barnard and Rubin's (1999) degrees of freedom, where the gaps cause this share of the variance."""
        observed = (self.complete_df + 1) / (self.complete_df + 3) * self.complete_df * (1 - share)
        df: Floats = 1 / (share**2 / between_df + 1 / observed)
        return df

    def _within_inverse(self, group: Ints) -> Floats:
        return np.asarray(np.linalg.pinv(self.within[np.ix_(group, group)], hermitian=True), float)
