"""What every estimator is given, what it gives back, and the traits that the rest of the service asks about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.fit.likelihood import Sample
from service.stats.fit.newton import Fit

EstimatorName = Literal["ml", "firth", "ridge", "lasso"]
Choice = Literal["auto", EstimatorName]


@dataclass(frozen=True, eq=False, kw_only=True)
class FitOptions:
    """An estimator uses those that apply to it."""

    penalty: float | None = None
    """None tunes it."""
    unpenalised: Ints | None = None
    """Columns, beside the intercept, that a sparse estimator must not drop."""
    start: Floats | None = None
    suspect: Floats | None = None
    """A direction that may separate the outcome."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Coefficients, and the maximum of the estimator's objective that they come from."""

    estimator: EstimatorName
    beta: Floats
    fit: Fit
    penalty: float = 0.0
    separation: Floats | None = None
    """The direction in which the likelihood has no maximum, where that chose the estimator."""

    @property
    def is_firth(self) -> bool:
        """Whether it is Firth's estimate, by choice or because of separation."""
        return self.estimator == "firth"

    def keep(self, columns: Ints) -> "Estimate":
        """The same estimate without the other columns, whose coefficients are zero."""
        point, cells = self.fit.point, np.ix_(columns, columns)
        point = replace(
            point, beta=point.beta[columns], gradient=point.gradient[columns], information=point.information[cells]
        )
        fit = replace(self.fit, point=point, inverse=self.fit.inverse[cells], step=self.fit.step[columns])
        return replace(self, beta=self.beta[columns], fit=fit)


def _inverse_information(_: Sample, found: Estimate) -> Floats:
    return found.fit.inverse


def _n_coefficients(found: Estimate) -> float:
    return len(found.beta)


@dataclass(frozen=True, kw_only=True)
class Estimator:
    """One way to estimate the coefficients."""

    title: str
    """Its name at the start of a sentence."""
    fit: Callable[[Sample, FitOptions], Estimate]
    intervals: Literal["wald", "profile", "posterior"] | None
    """How it gives intervals for unweighted, independent rows. None if it gives none."""
    inverse_information: Callable[[Sample, Estimate], Floats] = _inverse_information
    """(p, p): the covariance for such rows, and the bread of the sandwich for others."""
    ratio_tests: Callable[[Sample, Fit, Sequence[Ints]], Floats] | None = None
    """The χ² of each group of columns being zero. None if it has no p-values."""
    degrees_of_freedom: Callable[[Estimate], float] = _n_coefficients
    is_maximum_likelihood: bool = False
    """It gives the maximum of the plain likelihood, wherever there is one."""
    refuses_separation: bool = False
    """Where there is none, it raises `Separated`."""
    takes_penalty: bool = False
    """Then it tunes one unless given it, depends on the terms' scale, and can fit more terms than there are rows."""
    is_sparse: bool = False
    """It sets coefficients to exactly zero, so its objective is not smooth."""

    @property
    def has_tests(self) -> bool:
        return self.ratio_tests is not None
