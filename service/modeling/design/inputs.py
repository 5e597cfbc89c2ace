"""One column of a model, raw or derived: how its cells become numbers, and those numbers terms.

A coded value is a number or a level's index. NaN is missing, and infinity is a cell that cannot be used.
"""

from functools import cached_property
from math import inf, isfinite, nan
from typing import Any, Literal

import numpy as np
from pydantic import Field

from service.errors import Unusable, listed, shown
from service.modeling.design.calculation import Operand, as_numbers
from service.modeling.design.dates import day_number, day_numbers, iso_date
from service.modeling.design.units import convert
from service.modeling.spec.recipe import LARGEST, Label
from service.schema import Schema
from service.stats.arrays import Floats
from service.stats.splines import spline_basis
from service.tables.cells import is_missing, level_key, to_number
from service.tables.table import Column, Labels, Numbers, number_text

BLANK = ""
"""The key in `recode` that stands for a file's empty cells."""


class _Variable(Schema):
    name: str
    recode: dict[str, Label | None] = Field(default_factory=dict)
    typical: float | None = None
    """The training rows' median, or the index of their commonest level. Null in an imported equation."""
    shares: list[float] = Field(default_factory=list)
    """The share of the training rows at each level, or between the cuts."""

    def read(self, cell: object) -> float:
        """The cell's coded value. Raises `Unusable` with the reason if it has none."""
        if isinstance(cell, list | dict):
            return self._read_compound(cell)
        if self.recode and cell is not None:
            cell = self.recode.get(level_key(cell), cell)
        return nan if cell is None else self._read(cell)

    def code(self, cell: object) -> float:
        try:
            return self.read(cell)
        except Unusable:
            return inf

    def code_column(self, column: Column) -> Floats:
        labels = column.as_labels()
        return np.array([*map(self.code, labels.levels), self._blank])[labels.codes]

    @property
    def _blank(self) -> float:
        return self.code(BLANK) if BLANK in self.recode else nan

    def _read(self, cell: object) -> float:
        raise NotImplementedError

    def _read_compound(self, cell: list[Any] | dict[str, Any]) -> float:
        raise Unusable("bad_value", "A list or an object is not one value.")


class Numeric(_Variable):
    type: Literal["number"] = "number"
    unit: str | None = None
    knots: list[float] | None = None
    binary: bool = False
    """It takes only 0 and 1."""
    date: bool = False
    """It is sent as `2024-01-31`, and coded as the days since 1970. The model keeps no patient's date."""
    range: tuple[float, float] | None = None
    """The training rows' lowest and highest value. A value outside is listed in `extrapolated`."""
    fences: tuple[float, float] | None = None
    """A value outside is refused unless `extrapolate` is true."""
    cuts: list[float] = Field(default_factory=list)
    """The upper ends, included, of up to ten groups of training rows. Each group has at least ten rows."""

    @property
    def terms(self) -> list[str]:
        return [self.name + "'" * order for order in range(len(self.knots) - 1 if self.knots else 1)]

    @property
    def limits(self) -> tuple[float, float, float, float]:
        """The lower fence, the lowest and highest familiar value, and the upper fence."""
        (low, high), (floor, ceiling) = (pair or (-LARGEST, LARGEST) for pair in (self.range, self.fences))
        return max(floor, -LARGEST), max(low, floor), min(high, ceiling), min(ceiling, LARGEST)

    @property
    def is_plain(self) -> bool:
        """Whether a number is its own coded value."""
        return not (self.recode or self.date)

    def decode(self, value: float) -> float | str:
        """The value as a caller would send it."""
        return iso_date(value) if self.date else value

    def operand(self, values: Floats) -> Operand:
        return Operand(values, "date" if self.date else "number")

    def code_operand(self, result: Operand) -> Floats:
        return as_numbers(result)

    def basis(self, values: Floats) -> Floats:
        """(terms, n)."""
        return spline_basis(values, self.knots).T if self.knots else values[None]

    def code_column(self, column: Column) -> Floats:
        if isinstance(column, Numbers) and not self.date:
            return self._recoded(column.values)
        if isinstance(column, Labels) and self.date:
            pairs = zip(column.levels, day_numbers(column), strict=True)
            days = [self.code(level) if level_key(level) in self.recode else day for level, day in pairs]
            return np.array([*days, self._blank])[column.codes]
        return super().code_column(column)

    def _recoded(self, numbers: Floats) -> Floats:
        coded = numbers
        for old in self.recode:
            if old == BLANK:
                coded = np.where(np.isnan(numbers), self._blank, coded)
            elif (number := to_number(old)) is not None:
                coded = np.where(numbers == number, self.code(old), coded)
        return coded

    def _read(self, cell: object) -> float:
        if self.date:
            if (day := day_number(str(cell))) == inf:
                raise _not_a("a date such as 2024-01-31", cell)
            return day
        number = float(cell) if self.binary and isinstance(cell, bool) else to_number(cell)
        if number is None:
            raise _not_a("a number", cell)
        return number

    def _read_compound(self, cell: list[Any] | dict[str, Any]) -> float:
        match cell:
            case {"value": int() | float() | str() | None as value, "unit": str(unit)} if len(cell) == 2:
                if self.unit is None:
                    raise Unusable("bad_value", "The model has no unit for it. Send a number, or train with `units`.")
                return nan if value is None else convert(self._read(value), unit, self.unit)
        raise Unusable("bad_value", 'Send a number, or a quantity such as {"value": 5.5, "unit": "mmol/L"}.')


class Categorical(_Variable):
    type: Literal["category"] = "category"
    levels: list[str]
    """The reference level comes first."""
    rare: list[str] = Field(default_factory=list)
    """The levels that fewer than ten training rows hold. No refusal lists them, and their `shares` are nominal."""

    @property
    def terms(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels[1:]]

    @property
    def limits(self) -> tuple[float, float, float, float]:
        return 0, 0, len(self.levels) - 1, len(self.levels) - 1

    def decode(self, value: float) -> str:
        return self.levels[int(value)]

    def operand(self, values: Floats) -> Operand:
        return Operand(values, "text", tuple(self.levels))

    def code_operand(self, result: Operand) -> Floats:
        if result.kind == "text":
            return result.mapped([self.code(level) for level in result.levels])
        distinct, places = np.unique(result.values, return_inverse=True)
        coded = [self.code(number_text(value)) if isfinite(value) else value for value in distinct.tolist()]
        return np.array(coded, float)[places]

    def basis(self, values: Floats) -> Floats:
        return np.asarray(np.arange(1, len(self.levels))[:, None] == values, float)

    @cached_property
    def _indices(self) -> dict[str, float]:
        return {key: float(index) for index, level in enumerate(self.levels) for key in (level, level_key(level))}

    @cached_property
    def _wanted(self) -> str:
        common = [level for level in self.levels if level not in self.rare]
        if not self.rare:
            return f"one of the levels {listed(common)}"
        return f"one of the model's levels, such as {listed(common)}" if common else "one of the model's levels"

    def _read(self, cell: object) -> float:
        index = self._indices.get(str(cell))
        if index is None and (index := self._indices.get(level_key(cell))) is None:
            raise _not_a(self._wanted, cell)
        return index


Variable = Numeric | Categorical
Input = Variable
"""A variable that a caller sends."""


def _not_a(wanted: str, cell: object) -> Unusable:
    hint = " A missing value is sent as null." if is_missing(cell) else ""
    return Unusable("bad_value", f"{shown(cell)} is not {wanted}.{hint}")
