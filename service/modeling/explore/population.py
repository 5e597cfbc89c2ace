"""Simulated patients, whose outcome follows known coefficients."""

from math import sqrt
from typing import Annotated, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from service.errors import Unusable
from service.modeling.design.design import INTERCEPT
from service.modeling.spec.recipe import LARGEST, Number, Seed
from service.schema import Schema
from service.settings import Limits
from service.stats.arrays import Floats
from service.stats.fit.likelihood import expit
from service.tables.table import Numbers, Table

Size = Annotated[int, Field(ge=2, lt=2**53, strict=True)]


class Uniform(Schema):
    """`grid` spaces the rows evenly from `low` to `high`. After the first feature a grid is shuffled."""

    distribution: Literal["uniform", "grid"]
    low: Number
    high: Number

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.high - self.low < 1 / LARGEST:
            raise ValueError("`low` must be below `high`")
        return self

    @property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        return (self.low + self.high) / 2, (self.high - self.low) / sqrt(12)

    def draw(self, rng: Generator, shape: tuple[int, int]) -> Floats:
        if self.distribution == "grid":
            return np.broadcast_to(np.linspace(self.low, self.high, shape[1]), shape)
        return rng.uniform(self.low, self.high, shape)


class Normal(Schema):
    distribution: Literal["normal"]
    mean: Number
    sd: float = Field(ge=1 / LARGEST, le=LARGEST, strict=True)

    @property
    def moments(self) -> tuple[float, float]:
        return self.mean, self.sd

    def draw(self, rng: Generator, shape: tuple[int, int]) -> Floats:
        return rng.normal(self.mean, self.sd, shape)


class Bernoulli(Schema):
    distribution: Literal["bernoulli"]
    p: float = Field(ge=1e-9, le=1 - 1e-9, strict=True)

    @property
    def moments(self) -> tuple[float, float]:
        return self.p, sqrt(self.p * (1 - self.p))

    def draw(self, rng: Generator, shape: tuple[int, int]) -> Floats:
        return (rng.random(shape) < self.p).astype(np.float64)


class Population(Schema):
    coefficients: list[Number]
    """The intercept, then one for each feature."""
    features: list[Annotated[Uniform | Normal | Bernoulli, Field(discriminator="distribution")]]
    """The distributions of the predictors `x1`, `x2`, ..., which are independent."""
    seed: Seed = 1

    @model_validator(mode="after")
    def _counts_agree(self) -> Self:
        if len(self.coefficients) != len(self.features) + 1:
            raise ValueError(f"give {len(self.features) + 1} `coefficients`: the intercept, then one for each feature")
        return self

    @property
    def truth(self) -> dict[str, float]:
        terms = [INTERCEPT, *(f"x{j}" for j in range(1, len(self.coefficients)))]
        return dict(zip(terms, self.coefficients, strict=True))

    def check(self, n: int, limits: Limits) -> None:
        width = len(self.coefficients)
        for code, count, most, what in (
            ("too_many_rows", n, limits.max_rows, "rows"),
            ("too_many_terms", width, limits.max_terms, "coefficients"),
            ("too_many_cells", n * width, limits.max_cells, "rows × coefficients"),
        ):
            if count > most:
                raise Unusable(code, f"This asks for {count:,} {what}; the limit is {most:,}. Ask for fewer.")

    def draw(self, rng: Generator, m: int, n: int) -> tuple[Floats, Floats]:
        """m samples of n rows: x (m, p, n), which starts with ones, and y (m, n)."""
        x = np.empty((m, len(self.coefficients), n))
        x[:, 0] = 1
        for j, feature in enumerate(self.features, 1):
            x[:, j] = feature.draw(rng, (m, n))
            if feature.distribution == "grid" and j > 1:
                rng.permuted(x[:, j], axis=1, out=x[:, j])
        return x, (rng.random((m, n)) < expit(np.array(self.coefficients) @ x)).astype(np.float64)

    def table(self, n: int, limits: Limits) -> Table:
        self.check(n, limits)
        (x,), (y,) = self.draw(np.random.default_rng(self.seed), 1, n)
        return Table([*map(Numbers, list(self.truth)[1:], x[1:]), Numbers("y", y)])
