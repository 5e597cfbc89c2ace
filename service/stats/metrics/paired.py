"""The difference between two models' performance on the same rows: the second less the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc

import numpy as np

from service.stats.arrays import Floats
from service.stats.metrics.auc import auc_influence
from service.stats.metrics.calibration import wald_interval
from service.stats.metrics.measures import row_losses
from service.stats.metrics.scored import Interval, ScoredRows

NO_DIFFERENCE = 1e-9
"""Two ways to one model's risks agree to about this. A smaller difference is rounding, however steady it is."""


@dataclass(frozen=True)
class PairedDifference:
    estimate: float
    variance: float

    @property
    def interval(self) -> Interval:
        return wald_interval(self.estimate, self.variance)

    @property
    def p_value(self) -> float:
        """Two-sided, from the normal distribution."""
        if abs(self.estimate) < NO_DIFFERENCE:
            return 1.0
        return erfc(abs(self.estimate) / (2 * self.variance) ** 0.5) if self.variance > 0 else np.nan


def paired_variances(first: Sequence[ScoredRows], second: Sequence[ScoredRows], k: int = 1) -> dict[str, float]:
    """Of the differences in `auc`, `brier` and `log_loss`, on new data or over two or more repeats of k-fold.

    A row's part d in the error of a difference is the difference of its parts. Σ d² gives the paired test of DeLong
    et al. (1988) for the AUC, and the paired t-test's standard error for a loss.

    That takes the fitted models as given, which is far too sure when they differ mostly by noise. A fold's model lacks
    one kth of the rows, so by the jackknife's argument other training rows altogether would move d with k − 1 times
    its variance between the repeats. That is added. It is negligible where the models truly differ.
    """
    parts = [(_influences(one), _influences(other)) for one, other in zip(first, second, strict=True)]
    variances = {}
    for name in parts[0][0]:
        differences = np.array([after[name] - before[name] for before, after in parts])
        variances[name] = float(np.mean([first[0].variance(own) for own in differences]))
        if k > 1:
            between_repeats = sum(map(first[0].variance, differences - differences.mean(axis=0))) / (len(parts) - 1)
            variances[name] += (k - 1) * between_repeats
    return variances


def _influences(scored: ScoredRows) -> dict[str, Floats]:
    n_rows = len(scored.y)
    shares = scored.weighted(np.ones(n_rows))
    shares *= np.sqrt(n_rows / (n_rows - 1)) / shares.sum()
    of_losses = {name: shares * (loss - scored.mean(loss)) for name, loss in row_losses(scored).items()}
    return {"auc": auc_influence(scored), **of_losses}
