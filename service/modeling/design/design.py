"""What training learned without looking at the outcome. Fitting, every resample and every prediction replay it.

A patient's values go one way: inputs → derived columns → predictors → terms.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from service.errors import Unusable, shown
from service.modeling.design.calculation import Operand, calculate
from service.modeling.design.derivation import ancestry
from service.modeling.design.expression import Expression, parse
from service.modeling.design.imputer import Imputer
from service.modeling.design.inputs import Input, Numeric, Variable
from service.schema import Schema
from service.settings import Limits
from service.stats.arrays import Bools, Floats, Ints
from service.stats.fit.selection import Block

INTERCEPT = "(Intercept)"

Values = Floats | list[Floats]
"""Coded values: one row of n for each input."""


class Derived(Schema):
    """A column that is calculated from inputs and from earlier derived columns."""

    name: str
    expression: str
    variable: Annotated[Variable, Field(discriminator="type")] | None = None
    """Its levels or knots, if it is a predictor or the offset. It has fences only if it is made from dates."""

    @cached_property
    def tree(self) -> Expression:
        return parse(self.expression)


class Design(Schema):
    inputs: list[Annotated[Input, Field(discriminator="type")]]
    """The raw columns, which a caller sends."""
    derived: list[Derived] = Field(default_factory=list)
    names: list[str]
    """The inputs and derived columns that have terms."""
    interactions: list[tuple[str, str]] = Field(default_factory=list)
    offset: str | None = None
    """The input or derived column that is added to the log-odds."""
    imputer: Imputer | None = None

    @cached_property
    def input_names(self) -> list[str]:
        return [variable.name for variable in self.inputs]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Every input, and every derived column that is a predictor or the offset."""
        made = [column.variable for column in self.derived if column.variable]
        return {variable.name: variable for variable in (*self.inputs, *made)}

    @cached_property
    def predictors(self) -> list[Variable]:
        return [self.variables[name] for name in self.names]

    @cached_property
    def used(self) -> list[str]:
        """The columns that the log-odds need: the predictors, then the offset."""
        return self.names if self.offset is None else [*self.names, self.offset]

    @cached_property
    def trees(self) -> dict[str, Expression]:
        return {column.name: column.tree for column in self.derived}

    def sources(self, *names: str) -> list[str]:
        """The inputs that these columns are, or are made from."""
        return ancestry(self.trees, names)[0]

    @cached_property
    def terms(self) -> list[str]:
        own = {predictor.name: predictor.terms for predictor in self.predictors}
        products = (f"{a}:{b}" for first, second in self.interactions for b in own[second] for a in own[first])
        return [INTERCEPT, *(term for terms in own.values() for term in terms), *products]

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The columns of each predictor, then of each interaction, which is named `a:b`."""
        members = [*((name,) for name in self.names), *self.interactions]
        ends = np.cumsum([1, *self._widths])
        return {
            ":".join(names): Block(frozenset(names), np.arange(start, end))
            for names, start, end in zip(members, ends[:-1], ends[1:], strict=True)
        }

    @cached_property
    def knots(self) -> dict[str, list[float]]:
        """Of each predictor that has a spline."""
        return {p.name: p.knots for p in self.predictors if isinstance(p, Numeric) and p.knots}

    @cached_property
    def limits(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each input's `limits`, as four arrays (inputs, 1)."""
        floor, low, high, ceiling = np.array([p.limits for p in self.inputs], float).reshape(-1, 4).T[:, :, None]
        return floor, low, high, ceiling

    @cached_property
    def binary(self) -> Ints:
        return np.flatnonzero([isinstance(p, Numeric) and p.binary for p in self.inputs])

    @cached_property
    def width(self) -> int:
        return 1 + sum(self._widths)

    @cached_property
    def _widths(self) -> list[int]:
        own = {predictor.name: len(predictor.terms) for predictor in self.predictors}
        return [*own.values(), *(own[first] * own[second] for first, second in self.interactions)]

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the terms are just the inputs."""
        are_numbers = all(isinstance(variable, Numeric) for variable in self.inputs)
        return are_numbers and self.names == self.input_names and self.width == len(self.names) + 1

    def fill(self, values: Floats) -> Floats:
        if self.imputer is None:
            return values
        filled = self.imputer.fill(self.inputs, values)
        return self.imputer.refill(self.inputs, values, filled, self._is_derivable) if self.derived else filled

    def _is_derivable(self, values: Floats) -> Bools:
        columns = self.columns(values)
        return np.asarray(np.isfinite([columns[name] for name in self.used]).all(axis=0))

    def columns(self, values: Values) -> dict[str, Floats]:
        """The coded values of each of the `variables`. A derived one is infinite where it cannot be calculated."""
        coded = dict(zip(self.input_names, values, strict=True))
        operands: dict[str, Operand] = {}

        def operand(name: str) -> Operand:
            return operands[name] if name in operands else self.variables[name].operand(coded[name])

        for column in self.derived:
            operands[column.name] = calculate(column.tree, operand, len(values[0]))
            if column.variable:
                coded[column.name] = column.variable.code_operand(operands[column.name])
        return coded

    def predictor_values(self, values: Values) -> list[Floats]:
        columns = self.columns(values)
        return [columns[name] for name in self.names]

    def offset_of(self, values: Values) -> Floats | None:
        return None if self.offset is None else self.columns(values)[self.offset]

    def encode(self, values: Floats) -> Floats:
        """From coded values (inputs, n) to terms (terms, n), with ones first."""
        if self._is_plain:
            return np.concatenate((np.ones((1, values.shape[1])), values))
        return self.combine(self.bases(values), values.shape[1])

    def bases(self, values: Values) -> Iterator[Floats]:
        """Each predictor's own terms, from the inputs' coded values."""
        pairs = zip(self.predictors, self.predictor_values(values), strict=True)
        return (predictor.basis(own) for predictor, own in pairs)

    def combine(self, bases: Iterable[Floats], n_rows: int) -> Floats:
        """The terms, from each predictor's basis."""
        terms, start, own = np.empty((self.width, n_rows)), 1, {}
        terms[0] = 1
        for name, basis in zip(self.names, bases, strict=True):
            own[name] = terms[start : start + len(basis)]
            own[name][:] = basis
            start += len(basis)
        for first, second in self.interactions:
            for factor in own[second]:
                np.multiply(own[first], factor, out=terms[start : start + len(own[first])])
                start += len(own[first])
        return terms

    def keeping(self, blocks: Collection[str]) -> "Design":
        """With only these predictors and interactions, and the inputs that they and the offset need."""
        used = [name for name in self.used if name in blocks or name == self.offset]
        inputs, derived = ancestry(self.trees, used)
        return Design(
            inputs=[variable for variable in self.inputs if variable.name in inputs],
            derived=[column for column in self.derived if column.name in derived],
            names=[name for name in self.names if name in blocks],
            interactions=[pair for pair in self.interactions if ":".join(pair) in blocks],
            offset=self.offset,
            imputer=self.imputer.keeping(self.inputs, set(inputs)) if self.imputer and inputs else None,
        )

    def check(self, limits: Limits, n_rows: int = 0) -> None:
        """Refuse a design that is too large, or whose terms cannot be told apart."""
        if self.width - 1 > limits.max_terms:
            width, widest = max(zip(self._widths, self.blocks, strict=False))
            detail = (
                f"The model would have {self.width - 1} terms, {width} of them from {shown(widest)}; "
                f"the limit is {limits.max_terms}. Name fewer `predictors`, or merge levels with `recode`."
            )
            raise Unusable("too_many_terms", detail)
        if n_rows * self.width > limits.max_cells:
            detail = f"{n_rows} rows × {self.width} terms is past the limit of {limits.max_cells}. Use fewer of either."
            raise Unusable("too_many_cells", detail)
        for names in (self.terms, [*self.names, *map(":".join, self.interactions)]):
            for name, count in Counter(names).items():
                if count > 1:
                    raise Unusable("ambiguous_term", f"Two terms would be named {shown(name)}. Rename the column.")
