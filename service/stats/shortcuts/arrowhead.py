"""The information matrix of a model with a many-levelled predictor, in the form that is cheap to invert.

Give each of L levels an intercept of its own, beside d other columns. No row has two levels, so the levels' block of H
is diagonal, and H is an arrowhead matrix. Eliminating that block leaves a d × d system (the Schur complement), so an
inverse costs O(Ld² + d³) and not O((L + d)³). A model with no such predictor is the case L = 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from service.stats.arrays import Floats, Ints, invert
from service.stats.shortcuts.pairs import pair_copies, pairs

FEWEST_INDICATORS = 8
"""With fewer, going through the rows level by level costs more than it saves."""


@dataclass(frozen=True, eq=False)
class LevelLayout:
    """The columns x (n, p) as each row's level (n,) and its `others` (d, n).

    `to_levels` (p, p) carries β to the levels' L intercepts followed by the d other coefficients.
    """

    levels: Ints
    others: Floats
    to_levels: Floats

    @classmethod
    def of(cls, x: Floats) -> Self:
        """For x with ones first. The indicators may have been centred and scaled."""
        indicators = _longest_run_of_indicators(x)
        other_columns = np.setdiff1d(np.arange(1, x.shape[1]), indicators)
        n_levels = len(indicators) + 1
        levels = np.zeros(len(x), np.intp)
        to_levels = np.zeros((x.shape[1], x.shape[1]))
        to_levels[:n_levels, 0] = 1
        for level, column in enumerate(indicators, 1):
            low, high = x[:, column].min(), x[:, column].max()
            levels[x[:, column] == high] = level
            to_levels[:n_levels, column] = low
            to_levels[level, column] = high
        to_levels[np.arange(n_levels, x.shape[1]), other_columns] = 1
        return cls(levels, x.T[other_columns], to_levels)

    @property
    def n_levels(self) -> int:
        return len(self.to_levels) - len(self.others)

    @cached_property
    def from_levels(self) -> Floats:
        return invert(self.to_levels)

    def arrowhead(self, matrix: Floats) -> "Arrowhead":
        """A Hessian (p, p) in these coordinates, as a batch of one, without its entries between two levels."""
        carried = (self.from_levels.T @ matrix @ self.from_levels)[None]
        n_levels = self.n_levels
        diagonal = carried.diagonal(axis1=1, axis2=2)[:, :n_levels]
        return Arrowhead(diagonal, carried[:, :n_levels, n_levels:], carried[:, n_levels:, n_levels:])


@dataclass(frozen=True, eq=False)
class Arrowhead:
    """m symmetric matrices [[diag(D), B], [Bᵀ, C]]: `diagonal` is (m, L), `border` (m, L, d) and `corner` (m, d, d)."""

    diagonal: Floats
    border: Floats
    corner: Floats

    def __add__(self, other: "Arrowhead") -> "Arrowhead":
        return Arrowhead(self.diagonal + other.diagonal, self.border + other.border, self.corner + other.corner)

    def inverse_entries(self) -> "Arrowhead":
        """The entries of each inverse that lie on the arrowhead. A row's xᵀH⁻¹x needs no others."""
        means, complement = self._eliminate()
        corner = invert(complement)
        border = -means @ corner
        return Arrowhead(1 / self.diagonal - np.vecdot(border, means), border, corner)

    def solve(self, vectors: Floats) -> Floats:
        """H⁻¹v for each matrix and its vector in (m, L + d)."""
        of_levels, of_others = np.split(vectors, [self.diagonal.shape[1]], axis=1)
        means, complement = self._eliminate()
        reduced = of_others - np.vecmat(of_levels, means)
        others = np.linalg.solve(complement, reduced[:, :, None])[:, :, 0]
        return np.hstack([of_levels / self.diagonal - np.matvec(means, others), others])

    def quadratic_forms(self, level: int, terms: Floats) -> Floats:
        """(m, r): xᵀAx for each matrix A and r rows of one level. `terms` (1 + d, r) is ones, then the others."""
        packed: Floats = np.hstack([self.diagonal[:, level, None], 2 * self.border[:, level], self._corner_pairs])
        return packed @ pairs(terms)

    def trace_with(self, other: "Arrowhead") -> Floats:
        """(m,): the trace of the product of the two."""
        traces: Floats = np.vecdot(self.diagonal, other.diagonal)
        traces += 2 * np.vecdot(self.border, other.border).sum(axis=1)
        traces += np.vecdot(self.corner, other.corner).sum(axis=1)
        return traces

    @cached_property
    def _corner_pairs(self) -> Floats:
        width = self.corner.shape[1]
        first, second = np.triu_indices(width)
        return self.corner[:, first, second] * pair_copies(width)

    def _eliminate(self) -> tuple[Floats, Floats]:
        """D⁻¹B, which holds each level's weighted means of the other columns, and the complement C − BᵀD⁻¹B."""
        means = self.border / self.diagonal[:, :, None]
        return means, self.corner - self.border.mT @ means


def _longest_run_of_indicators(x: Floats) -> Ints:
    """The longest run of neighbouring two-valued columns in which no row has the higher value twice."""
    longest = np.arange(0)
    if x.shape[1] <= FEWEST_INDICATORS:
        return longest
    is_high = x == x.max(axis=0)
    is_indicator = (is_high ^ (x == x.min(axis=0))).all(axis=0)
    start = 1
    for column in range(1, x.shape[1]):
        if not is_indicator[column]:
            start = column + 1
            continue
        overlapping = np.flatnonzero(is_high[is_high[:, column], start:column].any(axis=0))
        if len(overlapping):
            start += int(overlapping[-1]) + 1
        if column + 1 - start > max(len(longest), FEWEST_INDICATORS - 1):
            longest = np.arange(start, column + 1)
    return longest
