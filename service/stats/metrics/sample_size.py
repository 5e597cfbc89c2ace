"""The sample that a prediction model needs (Riley et al. 2019, 2020)."""

from dataclasses import dataclass
from math import ceil, expm1, log, log1p, sqrt
from statistics import NormalDist

import numpy as np

TARGET_SHRINKAGE = 0.9
MOST_OPTIMISM = 0.05
"""In Nagelkerke's R²."""
RISK_MARGIN = 0.05
"""Half the width of the overall risk's 95% interval."""

DEFAULT_R2_SHARE = 0.15
"""The share of the largest possible R² that Riley et al. advise where nothing better is known."""

QUADRATURE_POINTS = 100


@dataclass(frozen=True)
class Requirement:
    """The patients needed for shrinkage of at least 0.9, optimism in R² within 0.05, and overall risk within 0.05."""

    shrinkage: int
    optimism: int
    overall_risk: int

    @property
    def patients(self) -> int:
        return max(self.shrinkage, self.optimism, self.overall_risk)


def largest_r2(prevalence: float) -> float:
    """The Cox–Snell R² of a perfect model, 1 − e^(2ℓ₀/n)."""
    return -expm1(-2 * _entropy(prevalence))


def default_r2(prevalence: float) -> float:
    return DEFAULT_R2_SHARE * largest_r2(prevalence)


def expected_shrinkage(chi2: float, n_parameters: int) -> float:
    """1 − m/χ², and at least 0: the calibration slope in new patients (van Houwelingen and le Cessie 1990)."""
    return 1 - n_parameters / chi2 if chi2 > n_parameters else 0.0


def adjusted_r2(chi2: float, n_parameters: int, n_rows: float) -> float:
    """The apparent Cox–Snell R², 1 − e^(−χ²/n), times the expected shrinkage."""
    return -expm1(-chi2 / n_rows) * expected_shrinkage(chi2, n_parameters)


def r2_from_auc(auc: float, prevalence: float) -> float:
    """The Cox–Snell R² of a score that is N(0, 1) without the event and N(d, 1) with it, where d = √2 Φ⁻¹(auc).

    Riley, Van Calster and Collins (2021) simulate this. Here its mean log loss is taken by Gauss–Hermite quadrature.
    """
    distance = sqrt(2) * NormalDist().inv_cdf(auc)
    nodes, weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_POINTS)
    logit = log(prevalence / (1 - prevalence)) + distance * nodes
    of_events = np.logaddexp(0, -logit - distance**2 / 2)
    of_others = np.logaddexp(0, logit - distance**2 / 2)
    loss = float(np.average(prevalence * of_events + (1 - prevalence) * of_others, weights=weights))
    return -expm1(2 * (loss - _entropy(prevalence)))


def required_patients(n_parameters: int, r2: float, prevalence: float) -> Requirement:
    """A shrinkage of S needs m / ((S − 1) log(1 − R²/S)) patients, for m parameters and a Cox–Snell R²."""

    def needed(shrinkage: float) -> int:
        return ceil(n_parameters / ((shrinkage - 1) * log1p(-r2 / shrinkage)))

    return Requirement(
        needed(TARGET_SHRINKAGE),
        needed(r2 / (r2 + MOST_OPTIMISM * largest_r2(prevalence))),
        ceil((1.96 / RISK_MARGIN) ** 2 * prevalence * (1 - prevalence)),
    )


def _entropy(prevalence: float) -> float:
    """The mean log loss of the constant model."""
    return -prevalence * log(prevalence) - (1 - prevalence) * log1p(-prevalence)
