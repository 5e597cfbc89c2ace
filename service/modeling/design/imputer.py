"""Fill each gap with what the patient's other predictors suggest. The outcome plays no part."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from service.modeling.design.inputs import Categorical, Input
from service.schema import Schema
from service.stats.arrays import Floats
from service.stats.gaussian import fill_gaps, fit_gaussian

MOST_ROWS = 20_000


class Imputer(Schema):
    """A multivariate normal over the numbers and the levels' indicators."""

    mean: list[float]
    covariance: list[list[float]]

    @classmethod
    def learn(cls, predictors: Sequence[Input], values: Floats) -> Self:
        stride = values.shape[1] // MOST_ROWS + 1
        chosen = np.zeros(values.shape[1], bool)
        chosen[::stride] = True
        for present in ~np.isnan(values):  # A sparse predictor must be learned too.
            chosen[np.flatnonzero(present)[:100]] |= present[chosen].sum() < 100
        mean, covariance = fit_gaussian(_spread_out(predictors, values[:, chosen]))
        return cls(mean=mean.tolist(), covariance=covariance.tolist())

    def keeping(self, predictors: Sequence[Input], names: set[str]) -> "Imputer":
        kept = np.repeat([p.name in names for p in predictors], [_width(p) for p in predictors])
        mean, covariance = self._moments
        return Imputer(mean=mean[kept].tolist(), covariance=covariance[np.ix_(kept, kept)].tolist())

    def fill(self, predictors: Sequence[Input], values: Floats) -> Floats:
        """For coded values (predictors, n): the expected number, within the training range, or the likeliest level."""
        rows = np.flatnonzero(np.isnan(values).any(axis=0))
        if not len(rows):
            return values
        expected = fill_gaps(_spread_out(predictors, values[:, rows]), *self._moments).T
        parts = np.split(expected, np.cumsum([_width(p) for p in predictors])[:-1])
        filled = values.copy()
        for predictor, part, own in zip(predictors, parts, filled, strict=True):
            if isinstance(predictor, Categorical):
                guess = np.vstack([1 - part.sum(axis=0), part]).argmax(axis=0)
            else:
                guess = np.clip(part[0], *predictor.limits[1:3])
            own[rows] = np.where(np.isnan(own[rows]), guess, own[rows])
        return filled

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return np.array(self.mean), np.array(self.covariance)


def _width(predictor: Input) -> int:
    return len(predictor.terms) if isinstance(predictor, Categorical) else 1


def _spread_out(predictors: Sequence[Input], values: Floats) -> Floats:
    parts = [
        np.where(np.isnan(own), np.nan, p.basis(own)) if isinstance(p, Categorical) else own
        for p, own in zip(predictors, values, strict=True)
    ]
    return np.vstack(parts).T
