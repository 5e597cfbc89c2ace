"""The sample that a prediction model needs (Riley et al. 2019, 2020)."""

from dataclasses import dataclass
from math import ceil, exp, log


@dataclass(frozen=True)
class Requirement:
    """The patients needed for shrinkage of at least 0.9, optimism in R² within 0.05, and overall risk within 0.05."""

    shrinkage: int
    optimism: int
    overall_risk: int


def largest_r2(prevalence: float) -> float:
    return 1 - exp(2 * (prevalence * log(prevalence) + (1 - prevalence) * log(1 - prevalence)))


def expected_r2(chi2: float, n_parameters: int, n_rows: int, prevalence: float) -> float:
    """Cox–Snell R² shrunk for optimism or, where the fit shows no signal, 15% of the largest possible."""
    if chi2 <= n_parameters + 1e-6:
        return 0.15 * largest_r2(prevalence)
    return (1 - exp(-chi2 / n_rows)) * (1 - n_parameters / chi2)


def required_patients(n_parameters: int, r2: float, prevalence: float) -> Requirement:
    def needed(shrinkage: float) -> int:
        return ceil(n_parameters / ((shrinkage - 1) * log(1 - r2 / shrinkage)))

    return Requirement(
        needed(0.9),
        needed(r2 / (r2 + 0.05 * largest_r2(prevalence))),
        ceil((1.96 / 0.05) ** 2 * prevalence * (1 - prevalence)),
    )
