"""Calculate an expression for many rows at once.

A missing operand makes the result missing (NaN). A result that is not a finite number, such as log(0), is marked by
infinity, and so is whatever is made from it. Neither matters in the branch that an `if` does not take.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan
from typing import Any, Literal

import numpy as np

from service.errors import shown
from service.modeling.design.dates import day_number, day_numbers, iso_date
from service.modeling.design.expression import Constant, Expression, InvalidExpression, Name, Operation, Operator
from service.stats.arrays import Floats
from service.tables.cells import level_key, to_number
from service.tables.table import Column, Labels, Numbers

ARITHMETIC: dict[Operator, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power,
    "log": np.log, "log2": np.log2, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs,
    "min": np.minimum, "max": np.maximum, "not": np.logical_not,
}  # fmt: skip
COMPARISONS: dict[Operator, Callable[..., Any]] = {
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Operand:
    """`values` is (n,), or (1,) for a constant: numbers, day numbers or, for text, indices into `levels`."""

    values: Floats
    kind: Literal["number", "date", "text"] = "number"
    levels: tuple[str, ...] = ()

    def mapped(self, per_level: list[float]) -> Floats:
        """Each text replaced by its level's entry."""
        usable = np.isfinite(self.values)
        indices = np.where(usable, self.values, -1).astype(np.intp)
        return np.where(usable, np.array([*per_level, nan])[indices], self.values)


def operand_of(column: Column) -> Operand:
    if isinstance(column, Numbers):
        return Operand(column.values)
    text = Operand(np.where(column.missing, nan, column.codes), "text", tuple(column.levels))
    return Operand(text.mapped(day_numbers(column)), "date") if column.type == "date" else text


def column_of(name: str, operand: Operand) -> Column:
    """What is not finite becomes a missing cell."""
    usable = np.isfinite(operand.values)
    numbers = Numbers(name, np.where(usable, operand.values, nan))
    if operand.kind == "number":
        return numbers
    held = numbers.as_labels()
    if operand.kind == "date":
        return Labels(name, held.codes, [iso_date(float(day)) for day in held.levels], "date")
    return Labels(name, held.codes, [operand.levels[int(index)] for index in held.levels])


def calculate(tree: Expression, column: Callable[[str], Operand], n_rows: int) -> Operand:
    with np.errstate(all="ignore"):
        result = _calculate(tree, column)
    if len(result.values) == n_rows:
        return result
    return Operand(np.full(n_rows, result.values[0]), result.kind, result.levels)


def as_numbers(operand: Operand) -> Floats:
    """Levels that are numerals, such as the codes of a categorical column, count as their numbers."""
    if operand.kind == "number":
        return operand.values
    if operand.kind == "date":
        raise InvalidExpression("a date is no number: count the days between two with days(from, to)")
    numbers = [to_number(level) for level in operand.levels]
    if numbers and all(number is None for number in numbers):
        raise InvalidExpression("it uses text as a number: compare the text instead, as in sex == 'male'")
    return operand.mapped([inf if number is None else number for number in numbers])


def _calculate(tree: Expression, column: Callable[[str], Operand]) -> Operand:
    match tree:
        case Name(name):
            return column(name)
        case Constant(str(text)):
            return Operand(np.zeros(1), "text", (text,))
        case Constant(number):
            return Operand(np.array([number], float))
        case Operation(operator, operands):
            return _apply(operator, [_calculate(operand, column) for operand in operands])


def _apply(operator: Operator, operands: list[Operand]) -> Operand:
    if operator in ARITHMETIC:
        return _strictly(ARITHMETIC[operator], *map(as_numbers, operands))
    if operator in COMPARISONS:
        return _strictly(COMPARISONS[operator], *comparable(operands, ordered=operator not in ("==", "!=")))
    if operator == "in":
        value, *choices = comparable(operands, ordered=False)
        return _strictly(lambda values: np.isin(values, choices), value)
    if operator == "days":
        return _strictly(lambda start, end: end - start, *map(as_days, operands))
    if operator == "missing":
        values = operands[0].values
        return Operand(np.where(np.isinf(values), inf, np.isnan(values)))
    if operator == "if":
        return _choose(as_numbers(operands[0]), operands[1], operands[2])
    first, second = map(as_numbers, operands)
    # Where the first decides, the second need not be finite, as in `x > 0 and log(x) < 3`.
    decided = first == 0 if operator == "and" else first != 0
    second = np.where(decided & np.isinf(second), 0, second)
    return _strictly(np.logical_and if operator == "and" else np.logical_or, first, second)


def _strictly(function: Callable[..., Any], *arguments: Floats) -> Operand:
    result = np.asarray(function(*arguments), float)
    unusable = sum(arguments[1:], arguments[0])  # Not finite wherever one of them is not.
    if np.isfinite(result + unusable).all():
        return Operand(result)
    result = np.where(np.isfinite(result), result, inf)
    for argument in arguments:
        result = np.where(np.isinf(argument), inf, result)
    for argument in arguments:
        result = np.where(np.isnan(argument), nan, result)
    return Operand(result)


def branches(then: Operand, otherwise: Operand) -> tuple[Operand, Operand]:
    """The two results of an `if`, as values of one kind with the same levels."""
    kinds = {branch.kind for branch in (then, otherwise) if not _is_none(branch)}
    if kinds == {"text"}:
        levels, (first, second) = _common_levels([then, otherwise])
        return Operand(first, "text", levels), Operand(second, "text", levels)
    if "date" in kinds:
        return Operand(as_days(then), "date"), Operand(as_days(otherwise), "date")
    return Operand(as_numbers(then)), Operand(as_numbers(otherwise))


def _choose(test: Floats, then: Operand, otherwise: Operand) -> Operand:
    first, second = branches(then, otherwise)
    values = np.where(np.isfinite(test), np.where(test != 0, first.values, second.values), test)
    return Operand(values, first.kind, first.levels)


def _is_none(operand: Operand) -> bool:
    return operand.kind == "number" and len(operand.values) == 1 and bool(np.isnan(operand.values[0]))


def comparable(operands: list[Operand], ordered: bool) -> list[Floats]:
    """Numbers that compare as the operands do."""
    kinds = {operand.kind for operand in operands}
    if "date" in kinds:
        return [as_days(operand) for operand in operands]
    if kinds == {"text"} and not ordered:
        return _common_levels(operands)[1]
    return [as_numbers(operand) for operand in operands]


def _common_levels(operands: list[Operand]) -> tuple[tuple[str, ...], list[Floats]]:
    """The levels of all, each in its first spelling, and every operand as indices into those."""
    spellings: dict[str, str] = {}
    for operand in operands:
        for level in operand.levels:
            spellings.setdefault(level_key(level), level)
    index = {key: float(place) for place, key in enumerate(spellings)}
    recoded = [operand.mapped([index[level_key(level)] for level in operand.levels]) for operand in operands]
    return tuple(spellings.values()), recoded


def as_days(operand: Operand) -> Floats:
    if operand.kind == "date" or _is_none(operand):
        return operand.values
    days = [day_number(level) for level in operand.levels]
    if not days or inf in days:
        found = f"{shown(operand.levels[0])} is none" if len(days) == 1 else "numbers can simply be subtracted"
        raise InvalidExpression(f"it needs a column of dates or a date such as '2024-01-31', and {found}")
    return operand.mapped(days)
