"""The steps that calculate a derived column as `design/calculation.py` does, from numbers alone.

There, a value that cannot be calculated, such as log(0), is apart from a missing one. Here both are missing, and a
second expression tells them apart for the three operators that care: `missing`, `and` and `or`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite, nan

import numpy as np

from service.modeling.design.calculation import COMPARISONS, Operand, as_days, as_numbers, branches, comparable
from service.modeling.design.expression import ONE, ZERO, Constant, Expression, Name, Operation, Operator
from service.modeling.export.steps import NOTHING, StepList, apply, only_if
from service.stats.arrays import Floats

LARGEST_EXPONENT = 709.0
"""exp() overflows above this and underflows below its negative. PostgreSQL stops the whole query at either."""
LOG_BASES = {"log2": 2, "log10": 10}


@dataclass(frozen=True)
class Calculated:
    """`value` is a number, a day's number or a level's index. `is_gap` is 1 or 0, and never missing.

    `sample` has the value's kind and, for text, each level once. What the service's own conversions make of it is the
    table by which the target converts.
    """

    value: Expression
    is_gap: Expression
    sample: Operand


A_NUMBER = Operand(np.zeros(1))


@dataclass(frozen=True)
class DerivedSteps:
    """Adds the steps for one derived column, whose name is `hint`. `columns` are those that it may use."""

    steps: StepList
    columns: Mapping[str, Calculated]
    hint: str

    def calculate(self, tree: Expression) -> Calculated:
        match tree:
            case Name(column):
                return self.columns[column]
            case Constant(str(text)):
                return Calculated(ZERO, ZERO, Operand(np.zeros(1), "text", (text,)))
            case Constant(None):
                return Calculated(NOTHING, ONE, Operand(np.array([nan])))
            case Constant():
                return Calculated(tree, ZERO, A_NUMBER)
            case Operation(operator, operands):
                result = self._apply(operator, [self.calculate(operand) for operand in operands])
                value, is_gap = self.steps.shallow(result.value, self.hint), self._simple(result.is_gap)
                return replace(result, value=value, is_gap=is_gap)

    def converted(self, operand: Calculated, per_level: Floats) -> Expression:
        """The value, with each level of a text replaced by its entry in `per_level`."""
        if operand.sample.kind != "text" or np.array_equal(per_level, operand.sample.values):
            return operand.value
        table = [(float(index), entry) for index, entry in enumerate(per_level.tolist()) if isfinite(entry)]
        return self.steps.look_up(operand.value, table, self.hint)

    def number(self, operand: Calculated) -> Expression:
        return self.converted(operand, as_numbers(operand.sample))

    def _apply(self, operator: Operator, operands: list[Calculated]) -> Calculated:
        if operator == "if":
            return self._choose(*operands)
        if operator == "missing":
            (operand,) = operands
            otherwise = apply("if", apply("missing", operand.value), NOTHING, 0)
            return Calculated(apply("if", apply("==", operand.is_gap, 1), 1, otherwise), ZERO, A_NUMBER)
        gaps = [operand.is_gap for operand in operands if operand.is_gap != ZERO]
        is_gap = apply("if", apply(">", apply("+", *gaps), 0), 1, 0) if len(gaps) > 1 else next(iter(gaps), ZERO)
        return Calculated(self._strict(operator, operands), is_gap, A_NUMBER)

    def _strict(self, operator: Operator, operands: list[Calculated]) -> Expression:
        """The value of an operator for which a gap in any operand makes a gap."""
        samples = [operand.sample for operand in operands]
        if operator in COMPARISONS or operator == "in":
            tables = comparable(samples, ordered=operator not in ("==", "!=", "in"))
            values = [self.converted(*pair) for pair in zip(operands, tables, strict=True)]
            return self._among(values[0], values[1:]) if operator == "in" else _indicator(apply(operator, *values))
        if operator == "days":
            start, end = (self.converted(operand, as_days(operand.sample)) for operand in operands)
            return apply("-", end, start)
        numbers = [self.number(operand) for operand in operands]
        if operator in ("and", "or"):
            # Where the first decides, the second need not be calculable, but it must not be a gap.
            decided = only_if(apply("==", operands[1].is_gap, 0), float(operator == "or"))
            second = _indicator(apply("!=", numbers[1], 0))
            return apply("if", apply("==" if operator == "and" else "!=", numbers[0], 0), decided, second)
        return self._arithmetic(operator, numbers)

    def _arithmetic(self, operator: Operator, numbers: list[Expression]) -> Expression:
        """An operand for which the operator is not defined is made missing first, as some targets would stop."""
        if operator in ("+", "-", "*", "abs"):
            return apply(operator, *numbers)
        if operator == "not":
            return _indicator(apply("==", numbers[0], 0))
        first, last = self._simple(numbers[0]), self._simple(numbers[-1])
        match operator:
            case "/":
                return apply("/", first, _provided(last, "!=", 0))
            case "min" | "max":
                return apply("if", apply("<" if operator == "min" else ">", first, last), first, last)
            case "sqrt":
                return apply("sqrt", _provided(first, ">=", 0))
            case "exp":
                return _unless_extreme(first, apply("exp", first))
            case "**":
                return self._power(first, last)
        logarithm = apply("log", _provided(first, ">", 0))
        return apply("/", logarithm, float(np.log(LOG_BASES[operator]))) if operator in LOG_BASES else logarithm

    def _power(self, base: Name | Constant, exponent: Name | Constant) -> Expression:
        """A negative base is allowed only under a whole number that is written out."""
        is_whole = isinstance(exponent, Constant) and isinstance(exponent.value, float) and exponent.value.is_integer()
        usable = self._simple(_provided(base, "!=" if is_whole else ">", 0))
        logarithm = self._simple(apply("*", exponent, apply("log", apply("abs", usable))))
        of_zero = apply("if", apply("==", exponent, 0), 1, only_if(apply(">", exponent, 0), 0))
        return apply("if", apply("==", base, 0), of_zero, _unless_extreme(logarithm, apply("**", usable, exponent)))

    def _among(self, value: Expression, choices: list[Expression]) -> Expression:
        value = self._simple(value)
        table = [(own.value, 1.0) for own in choices if isinstance(own, Constant) and own.value is not None]
        is_found = apply("if", apply("missing", self.steps.look_up(value, table, self.hint)), 0, 1)
        return apply("if", apply("missing", value), NOTHING, is_found)

    def _choose(self, test: Calculated, then: Calculated, otherwise: Calculated) -> Calculated:
        first, second = branches(then.sample, otherwise.sample)
        condition = self._simple(self.number(test))
        holds = apply("!=", condition, 0)
        value = apply("if", holds, self.converted(then, first.values), self.converted(otherwise, second.values))
        is_gap: Expression = ZERO
        if {test.is_gap, then.is_gap, otherwise.is_gap} != {ZERO}:
            of_branch = apply("if", holds, then.is_gap, otherwise.is_gap)
            is_gap = apply("if", apply("missing", condition), test.is_gap, of_branch)
        return Calculated(value, is_gap, sample_of(first))

    def _simple(self, tree: Expression) -> Name | Constant:
        return self.steps.simple(tree, self.hint)


def sample_of(operand: Operand) -> Operand:
    """One of the same kind, which holds each level once."""
    return replace(operand, values=np.arange(len(operand.levels) or 1, dtype=float))


def _indicator(test: Expression) -> Expression:
    return apply("if", test, 1, 0)


def _provided(value: Name | Constant, comparison: Operator, limit: float) -> Expression:
    """The value where the comparison holds, and nothing elsewhere."""
    if isinstance(value, Constant):
        return value if value.value is not None and COMPARISONS[comparison](value.value, limit) else NOTHING
    return only_if(apply(comparison, value, limit), value)


def _unless_extreme(logarithm: Name | Constant, result: Expression) -> Expression:
    """`result`, whose size has this logarithm: 0 where it would underflow, and nothing where it would overflow."""
    unless_large = only_if(apply("<=", logarithm, LARGEST_EXPONENT), result)
    return apply("if", apply("<", logarithm, -LARGEST_EXPONENT), 0, unless_large)
