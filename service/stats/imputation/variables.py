"""How a number or a category becomes columns of a multivariate normal, and how its columns become a value again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from service.stats.arrays import Floats

SCORES = np.linspace(-3, 3, 13)
"""The normal scores at which a number's quantiles are kept. Stored models depend on them."""

SHARES = np.array([NormalDist().cdf(score) for score in SCORES])

SMOOTHING = 5
"""Each quantile blends this many values, so that a stored model repeats no patient's own."""


@dataclass(frozen=True, eq=False)
class Continuous:
    """One column: the number itself or, given its `quantiles`, its normal score, which takes out any skew."""

    low: float
    high: float
    quantiles: Floats | None = None

    width = 1

    def columns(self, values: Floats) -> Floats:
        """(1, ...). A gap stays NaN."""
        if self.quantiles is None:
            return values[None]
        scores: Floats = np.where(np.isnan(values), np.nan, np.interp(values, *self._score_of_quantile))
        return scores[None]

    def value(self, columns: Floats) -> Floats:
        """From columns (1, ...), kept within the training range."""
        values: Floats = columns[0] if self.quantiles is None else np.interp(columns[0], SCORES, self.quantiles)
        return values.clip(self.low, self.high)

    @cached_property
    def _score_of_quantile(self) -> tuple[Floats, Floats]:
        """A value that spans several quantiles gets the score of their middle share."""
        assert self.quantiles is not None
        distinct, first, count = np.unique(self.quantiles, return_index=True, return_counts=True)
        middle = (SHARES[first] + SHARES[first + count - 1]) / 2
        return distinct, np.array([NormalDist().inv_cdf(share) for share in middle])


@dataclass(frozen=True)
class Discrete:
    """An indicator for each level but the first. A value is the index of its level."""

    width: int

    def columns(self, values: Floats) -> Floats:
        """(width, ...). A gap is NaN in each."""
        return np.where(np.isnan(values), np.nan, np.equal.outer(np.arange(1, self.width + 1), values))

    def value(self, columns: Floats) -> Floats:
        """The likeliest level, from indicators or their expected values (width, ...)."""
        level: Floats = self.shares(columns).argmax(axis=0).astype(float)
        return level

    def shares(self, columns: Floats) -> Floats:
        """(width + 1, ...): with the first level's."""
        return np.concatenate([1 - columns.sum(axis=0, keepdims=True), columns])


ImputedVariable = Continuous | Discrete


def quantiles_of(values: Floats) -> Floats:
    """Of the values that are present, at `SCORES`, after a running mean over them in order."""
    ordered = np.pad(np.sort(values[~np.isnan(values)]), SMOOTHING // 2, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(ordered, SMOOTHING)
    smoothed = windows.mean(axis=1).clip(windows[:, 0], windows[:, -1])  # Rounding must not part tied values.
    quantiles: Floats = np.quantile(smoothed, SHARES)
    return quantiles


def to_columns(variables: Sequence[ImputedVariable], values: Floats) -> Floats:
    """From values (variables, ...) to columns (d, ...)."""
    return np.concatenate([variable.columns(own) for variable, own in zip(variables, values, strict=True)])


def column_slices(variables: Sequence[ImputedVariable]) -> list[slice]:
    ends = np.cumsum([variable.width for variable in variables]).tolist()
    return [slice(end - variable.width, end) for variable, end in zip(variables, ends, strict=True)]
