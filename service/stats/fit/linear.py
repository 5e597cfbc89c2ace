"""Weighted least squares on a 0/1 outcome, and the linear discriminant that follows from it.

With the pooled covariance, the discriminant's slopes are those of least squares times (n − 2)/RSS (Fisher 1936),
so one fit gives both. Neither models the log-odds from the terms alone, so neither can take an offset.
"""

from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, independent_columns, invert, quadratic
from service.stats.fit.likelihood import Sample

PERFECT = 1e-10
"""A sum of squares below this, for each row, is rounding error."""

MOST_LEVERAGE = 1 - 1e-4
"""Nearer to 1, dividing by 1 − h magnifies rounding too much, and the row needs a refit."""


@dataclass(frozen=True, eq=False)
class Products:
    """XᵀWX (p, p) and XᵀWy (p,). The first column is ones, so they hold the weights of all rows and of the events."""

    xx: Floats
    xy: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Products":
        weighted = sample.weighted(sample.x.T)
        return cls(weighted @ sample.x, weighted @ sample.y)

    def __sub__(self, other: "Products") -> "Products":
        return Products(self.xx - other.xx, self.xy - other.xy)


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """`beta` is 0 outside `columns`. `inverse` is (XᵀWX)⁻¹ on those."""

    beta: Floats
    columns: Ints
    inverse: Floats
    rss: float
    n_rows: float
    n_events: float

    @property
    def sigma_squared(self) -> float:
        return self.rss / (self.n_rows - len(self.columns))

    @property
    def is_perfect(self) -> bool:
        """Then the pooled covariance is singular."""
        return self.rss < PERFECT * self.n_rows

    @property
    def discriminant(self) -> Floats:
        """The coefficients of the log-odds, with the class shares as priors."""
        shift, factor = _to_log_odds(np.array(self.rss), np.array(self.n_rows), np.array(self.n_events))
        beta = factor * self.beta
        beta[0] += shift
        return beta


def least_squares(products: Products, columns: Ints | None = None) -> LeastSquares:
    """β = (XᵀWX)⁻¹XᵀWy, on those of `columns` that are not combinations of earlier ones."""
    columns = np.arange(len(products.xy)) if columns is None else columns
    n_rows, n_events = float(products.xx[0, 0]), float(products.xy[0])
    # Subtracting a fold leaves rounding, not zero, in a column that the fold alone filled.
    columns = columns[products.xx.diagonal()[columns] > PERFECT * n_rows]
    columns = columns[independent_columns(products.xx[np.ix_(columns, columns)])]
    inverse = invert(products.xx[np.ix_(columns, columns)])
    beta = np.zeros(len(products.xy))
    beta[columns] = inverse @ products.xy[columns]
    return LeastSquares(beta, columns, inverse, n_events - float(beta @ products.xy), n_rows, n_events)


def held_out_scores(sample: Sample, fit: LeastSquares) -> tuple[Floats, Bools]:
    """(2, n): each row's discriminant log-odds and fitted value without that row, and where these can be trusted.

    Leaving out a row of leverage h turns its residual e into e/(1 − h), and takes we²/(1 − h) off the RSS.
    """
    weights = sample.weighted(np.ones(len(sample.y)))
    leverage = weights * quadratic(sample.keep(fit.columns).x, fit.inverse)
    trusted = leverage < MOST_LEVERAGE
    residual = sample.y - sample.x @ fit.beta
    held_out_residual = residual / np.where(trusted, 1 - leverage, 1)
    rss = fit.rss - weights * residual * held_out_residual
    shift, factor = _to_log_odds(rss, fit.n_rows - weights, fit.n_events - weights * sample.y)
    fitted = sample.y - held_out_residual
    return np.array([shift + factor * fitted, fitted]), trusted


def _to_log_odds(rss: Floats, n_rows: Floats, n_events: Floats) -> tuple[Floats, Floats]:
    """The discriminant's log-odds are shift + factor × the fitted value."""
    rate = n_events / n_rows
    explained = 1 - rss / (n_events * (1 - rate))
    factor = (n_rows - 2) / np.maximum(rss, PERFECT * n_rows)
    between_classes = rate + explained * (0.5 - rate)
    return np.log(rate / (1 - rate)) - factor * between_classes, factor
