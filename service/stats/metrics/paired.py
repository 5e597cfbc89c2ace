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


def paired_variances(first: Sequence[ScoredRows], second: Sequence[ScoredRows]) -> dict[str, float]:
    """Of the differences in `auc`, `brier` and `log_loss`. Each model has one set of log-odds for each repeat.

    A row's part in the error of a difference is the difference of its parts. For the AUC that is the paired test of
    DeLong et al. (1988), and for a loss the paired t-test's standard error. Over repeats the variances are averaged.
    """
    variances = []
    for one, other in zip(first, second, strict=True):
        before, after = _influences(one), _influences(other)
        variances.append({name: one.variance(after[name] - before[name]) for name in before})
    return {name: float(np.mean([each[name] for each in variances])) for name in variances[0]}


def _influences(scored: ScoredRows) -> dict[str, Floats]:
    n_rows = len(scored.y)
    shares = scored.weighted(np.ones(n_rows))
    shares *= np.sqrt(n_rows / (n_rows - 1)) / shares.sum()
    of_losses = {name: shares * (loss - scored.mean(loss)) for name, loss in row_losses(scored).items()}
    return {"auc": auc_influence(scored), **of_losses}
