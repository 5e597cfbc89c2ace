"""Rows with predicted log-odds and observed outcomes: what every measure of performance is taken on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.fit.likelihood import expit

Interval = tuple[float, float]

NO_INTERVAL: Interval = (np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """All arrays are (n,). `y` is 0 or 1.

    `weights` are positive, from sampling or censoring; None stands for all ones.
    Rows that share a number in `patients` are one patient's; None stands for one row each.
    `expected_rate` is the mean risk of a censored cohort, of which these are the rows with a known outcome.
    """

    eta: Floats
    y: Floats
    weights: Floats | None = None
    patients: Ints | None = None
    expected_rate: float | None = None

    @cached_property
    def risk(self) -> Floats:
        return expit(self.eta)

    @cached_property
    def is_event(self) -> Bools:
        return np.asarray(self.y == 1)

    @cached_property
    def has_both_outcomes(self) -> bool:
        return bool(0 < np.count_nonzero(self.is_event) < len(self.y))

    @cached_property
    def by_risk(self) -> "ScoredRows":
        """The same rows, from the lowest risk to the highest."""
        return self.take(np.argsort(self.eta))

    def take(self, rows: Ints | slice) -> "ScoredRows":
        weights = None if self.weights is None else self.weights[rows]
        patients = None if self.patients is None else self.patients[rows]
        return ScoredRows(self.eta[rows], self.y[rows], weights, patients)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else self.weights * values

    def mean(self, values: Floats) -> float:
        return float(values.mean() if self.weights is None else self.weights @ values / self.weights.sum())

    def count(self, chosen: Bools) -> float:
        """The number of the chosen rows or, under weights, the sum of their weights."""
        return int(np.count_nonzero(chosen)) if self.weights is None else float(self.weights @ chosen)

    def n_effective(self, chosen: Bools) -> float:
        """How many unweighted rows would be as informative as the chosen ones: (Σw)² / Σw² (Kish 1965)."""
        if self.weights is None or not chosen.any():
            return int(np.count_nonzero(chosen))
        weights = self.weights[chosen]
        return float(weights.sum() ** 2 / (weights @ weights))

    def variance(self, influence: Floats) -> float:
        """Of an estimate whose error is the sum of `influence` (n,) over the rows, with patients independent.

        NaN for a single patient, whose rows cannot show how patients differ.
        """
        if self.patients is None:
            return float(influence @ influence)
        if self.patients.min() == self.patients.max():
            return np.nan
        by_patient = np.bincount(self.patients, influence)
        return float(by_patient @ by_patient)


def quantiles(values: Floats, shares: list[float] | Floats, weights: Floats | None = None) -> Floats:
    """The lowest value at or below which each share of the weight lies: R's `quantile(type = 1)`."""
    return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
