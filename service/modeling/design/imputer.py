"""What a patient's other inputs say about the missing ones. The outcome plays no part."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from service.modeling.design.inputs import Categorical, Input
from service.schema import Schema
from service.stats.arrays import Bools, Floats, Ints, blocks
from service.stats.imputation.gaussian import LEAST_SHRINKAGE, SHRINKAGE, Gaussian
from service.stats.imputation.lattice import POINTS, all_points
from service.stats.imputation.variables import (
    Continuous,
    Discrete,
    ImputedVariable,
    column_slices,
    quantiles_of,
    to_columns,
)

MOST_ROWS = 20_000
"""It learns from evenly spaced rows, about this many: more would hardly change a mean or a correlation."""

FEWEST_VALUES = 100
"""An input that is seldom measured adds rows of its own, up to this many."""


class Imputer(Schema):
    """A multivariate normal over the numbers and the levels' indicators. Values are coded, (inputs, n)."""

    mean: list[float]
    covariance: list[list[float]]
    quantiles: dict[str, list[float]] | None = None
    """Under multiple imputation, each number's quantiles. The normal is then over their normal scores.

    Dates have none: models use the days between two of them, which two different transformations would blur.
    """
    shrinkage: float = Field(SHRINKAGE, ge=LEAST_SHRINKAGE, le=SHRINKAGE)

    @classmethod
    def learn(
        cls, inputs: Sequence[Input], values: Floats, multiple: bool = False, weights: Floats | None = None
    ) -> Self:
        chosen = np.zeros(values.shape[1], bool)
        chosen[:: values.shape[1] // MOST_ROWS + 1] = True
        for present in ~np.isnan(values):
            if present[chosen].sum() < FEWEST_VALUES:
                chosen[np.flatnonzero(present)[:FEWEST_VALUES]] = True
        values, quantiles = values[:, chosen], None
        dates = {entry.name for entry in inputs if not isinstance(entry, Categorical) and entry.date}
        if multiple:
            pairs = zip(inputs, values, strict=True)
            numbers = {entry.name: own for entry, own in pairs if not _is_discrete(entry) and entry.name not in dates}
            quantiles = {name: quantiles_of(own).tolist() for name, own in numbers.items()}
        columns = to_columns(_variables(inputs, quantiles), values)
        shrinkage = LEAST_SHRINKAGE if dates else SHRINKAGE
        normal = Gaussian.fit(columns.T, None if weights is None else weights[chosen], shrinkage)
        return cls(
            mean=normal.mean.tolist(), covariance=normal.covariance.tolist(), quantiles=quantiles, shrinkage=shrinkage
        )

    @property
    def is_multiple(self) -> bool:
        """Then a risk is the mean over what the gaps could be, and not the risk at their expected values."""
        return self.quantiles is not None

    def variables(self, inputs: Sequence[Input]) -> list[ImputedVariable]:
        return _variables(inputs, self.quantiles)

    def keeping(self, inputs: Sequence[Input], names: Collection[str]) -> "Imputer":
        """The marginal distribution of some of the inputs."""
        widths = [variable.width for variable in self.variables(inputs)]
        kept = np.repeat([entry.name in names for entry in inputs], widths)
        return Imputer(
            mean=self._normal.mean[kept].tolist(),
            covariance=self._normal.covariance[np.ix_(kept, kept)].tolist(),
            quantiles=self.quantiles and {name: own for name, own in self.quantiles.items() if name in names},
            shrinkage=self.shrinkage,
        )

    def fill(self, inputs: Sequence[Input], values: Floats) -> Floats:
        """Each gap's expected number, within the training range, or its likeliest level.

        Single imputation gives a 0/1 input its chance of being 1.
        """
        rows = np.flatnonzero(np.isnan(values).any(axis=0))
        if not len(rows):
            return values
        variables = self.variables(inputs)
        expected = self._normal.expected(to_columns(variables, values[:, rows]).T).T
        if not self.is_multiple:
            pairs = zip(inputs, variables, strict=True)
            variables = [own if isinstance(entry, Categorical) else _continuous(entry) for entry, own in pairs]
        filled = values.copy()
        filled[:, rows] = _fill_from(variables, values[:, rows], expected)
        return filled

    def refill(
        self, inputs: Sequence[Input], values: Floats, filled: Floats, is_usable: Callable[[Floats], Bools]
    ) -> Floats:
        """Where `filled` is not usable, as for log(a − b) with b above a, take the nearest completion that is."""
        incomplete = np.flatnonzero(np.isnan(values).any(axis=0))
        unusable = incomplete[~is_usable(filled[:, incomplete])]
        for block in blocks(len(unusable), POINTS * len(inputs), fewest=32):
            rows = unusable[block]
            completed = self.completions(inputs, values[:, rows], all_points(len(rows)))
            usable = is_usable(completed.reshape(len(inputs), -1)).reshape(len(rows), POINTS)
            squares = (completed - filled[:, rows, None]) ** 2
            distance = (squares / (squares.mean(axis=2, keepdims=True) + np.finfo(float).tiny)).sum(axis=0)
            filled[:, rows] = completed[:, np.arange(len(rows)), np.where(usable, distance, np.inf).argmin(axis=1)]
        return filled

    def completions(self, inputs: Sequence[Input], values: Floats, points: Ints) -> Floats:
        """(inputs, n, m): what each row could be, at the lattice's points with the numbers `points` (n, m)."""
        variables = self.variables(inputs)
        categories = [
            j if isinstance(own, Discrete) else -1 for j, own in enumerate(variables) for _ in range(own.width)
        ]
        columns = self._normal.completions(to_columns(variables, values).T, np.array(categories), points)
        return _fill_from(variables, np.repeat(values[:, :, None], points.shape[1], axis=2), columns)

    @cached_property
    def _normal(self) -> Gaussian:
        return Gaussian(np.array(self.mean), np.array(self.covariance), self.shrinkage)


def _is_discrete(entry: Input) -> bool:
    return isinstance(entry, Categorical) or entry.binary


def _continuous(entry: Input, quantiles: list[float] | None = None) -> Continuous:
    _, low, high, _ = entry.limits
    return Continuous(low, high, None if quantiles is None else np.array(quantiles))


def _variables(inputs: Sequence[Input], quantiles: dict[str, list[float]] | None) -> list[ImputedVariable]:
    return [
        Discrete(len(entry.levels) - 1 if isinstance(entry, Categorical) else 1)
        if _is_discrete(entry)
        else _continuous(entry, (quantiles or {}).get(entry.name))
        for entry in inputs
    ]


def _fill_from(variables: Sequence[ImputedVariable], values: Floats, columns: Floats) -> Floats:
    """Fill the gaps of `values` (inputs, n, ...) in place, from the normal's `columns` (d, n, ...)."""
    for variable, own, part in zip(variables, values, column_slices(variables), strict=True):
        gaps = np.isnan(own)
        own[gaps] = variable.value(columns[part][:, gaps])
    return values
