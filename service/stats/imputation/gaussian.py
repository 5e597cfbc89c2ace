"""A multivariate normal fitted to rows with gaps, and each row's gaps given the rest of that row. A gap is NaN."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.stats.arrays import Floats, Ints, invert
from service.stats.imputation.lattice import lattice

SHRINKAGE = 1e-3
"""Added to the diagonal of the correlations, so that collinear columns can be inverted."""

LEAST_SHRINKAGE = 1e-7
"""For columns that truly are all but collinear, like the dates of one stay. Much less would drown in rounding."""

TOLERANCE = 0.1
"""Expectation–maximisation stops when no correlation changes by more than this share of the shrinkage."""

MOST_ITERATIONS = 100
BATCH_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class _Gaps:
    """r rows with k gaps each: their `columns` and conditional `mean` (r, k), and its `covariance` (r, k, k)."""

    rows: Ints
    columns: Ints
    mean: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Gaussian:
    """`mean` is (d,) and `covariance` (d, d). Its methods take rows x (n, d)."""

    mean: Floats
    covariance: Floats
    shrinkage: float = SHRINKAGE

    @classmethod
    def fit(cls, x: Floats, weights: Floats | None = None, shrinkage: float = SHRINKAGE) -> "Gaussian":
        """Maximum likelihood, by expectation–maximisation (Dempster, Laird and Rubin 1977)."""
        shares = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
        current = cls(np.nanmean(x, axis=0), np.diag(np.nanvar(x, axis=0)), shrinkage)
        scales = np.outer(current._scale, current._scale)
        for _ in range(MOST_ITERATIONS):
            previous, current = current, current._improved(x, shares)
            if (np.abs(current.covariance - previous.covariance) / scales).max() < TOLERANCE * shrinkage:
                break
        return current

    def expected(self, x: Floats) -> Floats:
        """The rows, with each gap's conditional mean."""
        filled = x.copy()
        for gaps in self._gaps(x):
            filled[gaps.rows[:, None], gaps.columns] = gaps.mean
        return filled

    def completions(self, x: Floats, categories: Ints, points: Ints) -> Floats:
        """(d, n, m): each row completed at m of the lattice's points, whose numbers are `points` (n, m).

        A row's gaps are drawn in turn, each given those before it. `categories` (d,) is −1 for a number, and the same
        for the indicators of one category. An indicator is 1 with the chance that its conditional mean gives, unless
        an earlier one of its category is.
        """
        completed = np.repeat(x.T[:, :, None], points.shape[1], axis=2)
        for gaps in self._gaps(x):
            root = np.linalg.cholesky(gaps.covariance)
            values = np.repeat(gaps.mean[:, :, None], points.shape[1], axis=2)
            category, own_points = categories[gaps.columns], points[gaps.rows]
            share = np.zeros(own_points.shape)
            for j in range(gaps.columns.shape[1]):
                uniform, normal = lattice(j)
                innovation = normal[own_points]
                if (is_indicator := category[:, j, None] >= 0).any():
                    is_first = category[:, j, None] != category[:, j - 1, None] if j else True
                    share = np.where(is_first, uniform[own_points], share)
                    chance = values[:, j].clip(0, 1)
                    is_one = share < chance
                    # What is left of the share picks among the later levels.
                    share = np.divide(
                        share - chance, 1 - chance, out=np.full_like(share, np.inf), where=~is_one & (chance < 1)
                    )
                    innovation = np.where(is_indicator, (is_one - values[:, j]) / root[:, j, j, None], innovation)
                values[:, j:] += root[:, j:, j, None] * innovation[:, None]
            completed[gaps.columns, gaps.rows[:, None]] = values
        return completed

    @cached_property
    def _scale(self) -> Floats:
        variances = self.covariance.diagonal()
        return np.sqrt(np.where(variances > 0, variances, 1.0))

    @cached_property
    def _precision(self) -> Floats:
        """Of the standardised columns."""
        return invert(self.covariance / np.outer(self._scale, self._scale) + self.shrinkage * np.eye(len(self.mean)))

    def _gaps(self, x: Floats) -> Iterator[_Gaps]:
        """With the precision Ω, a row's gaps g have the covariance Ω[g, g]⁻¹ and the mean −Ω[g, g]⁻¹Ω[g, o]·x[o].

        Rows with equally many gaps make one batch of small systems, whichever columns those are in.
        """
        is_gap, width = np.isnan(x), len(self.mean)
        n_gaps = is_gap.sum(axis=1)
        for count in np.unique(n_gaps[n_gaps > 0]):
            alike = np.flatnonzero(n_gaps == count)
            for rows in np.array_split(alike, len(alike) * count * width // BATCH_CELLS + 1):
                columns = np.nonzero(is_gap[rows])[1].reshape(-1, count)
                conditional = invert(self._precision[columns[:, :, None], columns[:, None, :]])
                observed = np.where(is_gap[rows], 0, (x[rows] - self.mean) / self._scale)
                pull = np.take_along_axis(observed @ self._precision, columns, axis=1)
                scale = self._scale[columns]
                mean = self.mean[columns] - scale * np.matvec(conditional, pull)
                yield _Gaps(rows, columns, mean, conditional * scale[:, :, None] * scale[:, None, :])

    def _improved(self, x: Floats, shares: Floats) -> "Gaussian":
        """One step of expectation–maximisation. Each row has its share of the total weight."""
        width = len(self.mean)
        filled, uncertainty = x.copy(), np.zeros(width * width)
        for gaps in self._gaps(x):
            filled[gaps.rows[:, None], gaps.columns] = gaps.mean
            cells = gaps.columns[:, :, None] * width + gaps.columns[:, None, :]
            weighted = gaps.covariance * shares[gaps.rows, None, None]
            uncertainty += np.bincount(cells.ravel(), weighted.ravel(), width * width)
        mean = shares @ filled
        filled -= mean
        return Gaussian(mean, (filled.T * shares) @ filled + uncertainty.reshape(width, width), self.shrinkage)
