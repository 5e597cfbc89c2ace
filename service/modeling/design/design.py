"""What training learned about the inputs. Fitting, every resample and every prediction replay it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from service.errors import Unusable, shown
from service.modeling.design.imputer import Imputer
from service.modeling.design.inputs import Input, Numeric
from service.schema import Schema
from service.settings import Limits
from service.stats.arrays import Floats, Ints
from service.stats.fit.selection import Block

INTERCEPT = "(Intercept)"


class Design(Schema):
    predictors: list[Annotated[Input, Field(discriminator="type")]]
    interactions: list[tuple[str, str]] = Field(default_factory=list)
    imputer: Imputer | None = None

    @cached_property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    @property
    def inputs(self) -> list[Input]:
        """What a caller sends."""
        return self.predictors

    @property
    def input_names(self) -> list[str]:
        return self.names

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
        """Each predictor's `limits`, as four arrays (predictors, 1)."""
        floor, low, high, ceiling = np.array([p.limits for p in self.predictors], float).reshape(-1, 4).T[:, :, None]
        return floor, low, high, ceiling

    @cached_property
    def binary(self) -> Ints:
        return np.flatnonzero([isinstance(p, Numeric) and p.binary for p in self.predictors])

    @cached_property
    def width(self) -> int:
        return 1 + sum(self._widths)

    @cached_property
    def _widths(self) -> list[int]:
        own = {predictor.name: len(predictor.terms) for predictor in self.predictors}
        return [*own.values(), *(own[first] * own[second] for first, second in self.interactions)]

    @cached_property
    def _is_plain(self) -> bool:
        return self.width == len(self.predictors) + 1 and all(isinstance(p, Numeric) for p in self.predictors)

    def fill(self, values: Floats) -> Floats:
        return values if self.imputer is None else self.imputer.fill(self.predictors, values)

    def encode(self, values: Floats) -> Floats:
        """From coded values (predictors, n) to terms (terms, n), with ones first."""
        if self._is_plain:
            return np.concatenate((np.ones((1, values.shape[1])), values))
        return self.combine(self.bases(values), values.shape[1])

    def bases(self, values: Iterable[Floats]) -> Iterator[Floats]:
        return (predictor.basis(own) for predictor, own in zip(self.predictors, values, strict=True))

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
        names = set(self.names) & set(blocks)
        return Design(
            predictors=[predictor for predictor in self.predictors if predictor.name in names],
            interactions=[pair for pair in self.interactions if ":".join(pair) in blocks],
            imputer=self.imputer.keeping(self.predictors, names) if self.imputer and names else None,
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
