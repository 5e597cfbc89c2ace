"""What the resampler may ask of the shortcuts. They answer the folds that they can vouch for, and give NaN for others.

Estimates of time only put the shortcuts in order. Whichever one answers, the answer is a refit's.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.fit.likelihood import Sample
from service.stats.splits import Counts

CONVERGED = 1e-11
"""In log-odds: a hundred times what rounding leaves of a sum over millions of rows."""

USE_KFOLD = 'Use `method: "kfold"`, which needs far fewer fits.'
MANY_SLOW_FOLDS = 'Many folds are separated or lack a level. Use `method: "kfold"` with few `repeats` and a small `k`.'


class Budget(Protocol):
    """Counts estimated seconds of work, and raises where they are too many."""

    def reserve(self, seconds: float, remedy: str) -> None: ...

    def finish(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class Forecast:
    """What leave-one-out is likely to need, from sizes alone.

    The shortcuts' time grows in part with the rows and in part with their square. `n_refits` patients are left over.
    """

    linear_seconds: float = 0.0
    quadratic_seconds: float = 0.0
    n_refits: float = 0.0


class Shortcuts(ABC):
    """The quick ways to the folds of one procedure on one sample."""

    def __init__(self, sample: Sample, budget: Budget) -> None:
        self._sample, self._budget = sample, budget
        self._n_patients = len(sample.y) if sample.patients is None else int(sample.patients.max()) + 1

    @property
    def selected(self) -> list[tuple[Ints, Ints]]:
        """Pairs (columns, rows): with any one of the rows left out, selection is known to keep just the columns."""
        return []

    def kept_columns(self, counts: Counts) -> Bools:
        """(m, p): the columns that selection keeps in each of m resamples. None are marked where that is unknown."""
        return np.zeros((len(counts), self._sample.x.shape[1]), bool)

    def converged_logits(self, rows: Ints) -> Floats:
        """Each of a few rows' log-odds without it, to within `CONVERGED`. NaN where that takes a plain refit."""
        return np.full(len(rows), np.nan)

    @property
    def can_refit(self) -> bool:
        return True

    @abstractmethod
    def refit(self, counts: Counts) -> tuple[Floats, Bools]:
        """Each of m resamples' coefficients (m, p), and whether they are Firth's. Only if `can_refit`."""

    @abstractmethod
    def refit_seconds(self, changed_share: float) -> float:
        """One resample in `refit`, if it changes this share of the rows."""

    @abstractmethod
    def leave_one_out(self) -> tuple[Floats, Bools]:
        """Each row's log-odds without its patient (n,), and whether they are Firth's. Reserves its own work."""

    @abstractmethod
    def leave_one_out_forecast(self) -> Forecast:
        """What `leave_one_out` will take and leave, without running it."""
