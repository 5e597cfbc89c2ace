"""An expression over columns, as a small tree. It is written as in Python, and is parsed but never run as Python."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal, cast

from service.errors import shown

MOST_CHARACTERS = 2000
MOST_DEPTH = 60
LARGEST_CONSTANT = 1e300

Operator = Literal[
    "+", "-", "*", "/", "**", "<", "<=", ">", ">=", "==", "!=", "in", "and", "or", "not", "if",
    "log", "log2", "log10", "exp", "sqrt", "abs", "min", "max", "missing", "days",
]  # fmt: skip


@dataclass(frozen=True)
class Constant:
    """A number, a text, or None for a missing value."""

    value: float | str | None


@dataclass(frozen=True)
class Name:
    column: str


@dataclass(frozen=True)
class Operation:
    """`if` has the operands (test, then, otherwise), and `in` has a value followed by the constants to look among.

    `not`, `missing`, `abs`, `sqrt`, `exp` and the logarithms have one operand. Every other operator has two.
    """

    operator: Operator
    operands: tuple["Expression", ...]


Expression = Constant | Name | Operation

ZERO, ONE = Constant(0.0), Constant(1.0)
SYMBOLS: dict[type[ast.AST], Operator] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
N_ARGUMENTS = {"log": 1, "log2": 1, "log10": 1, "exp": 1, "sqrt": 1, "abs": 1, "missing": 1, "days": 2}
TEXT_OR_CARET = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|\^""")
UNWRITABLE = re.compile(r"[\x00\ud800-\udfff]")
HINTS: dict[type[ast.AST], str] = {
    ast.Attribute: "Write a column with an unusual name as col('its name')",
    ast.BitAnd: "Join tests with `and`",
    ast.BitOr: "Join tests with `or`",
}


class InvalidExpression(ValueError):
    """Its message says what is wrong. The caller adds which expression it is."""


def parse(text: str) -> Expression:
    if len(text) > MOST_CHARACTERS:
        raise InvalidExpression(f"it is longer than {MOST_CHARACTERS} characters: split it into several columns")
    if not text.strip():
        raise InvalidExpression("it is empty")
    # Python's own `^` binds more loosely than `+`, so it is replaced before parsing.
    source = "(" + TEXT_OR_CARET.sub(lambda found: found[1] or "**", text) + "\n)"
    try:
        with warnings.catch_warnings(action="ignore"):  # A warning would quote the text in the log.
            tree = _Reader(source).read(ast.parse(source, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError, UnicodeError) as error:
        hint = "Compare with `==`, and write a column with an unusual name as col('its name')"
        raise InvalidExpression(f"it is incomplete, too deeply nested or not written as in Python. {hint}") from error
    if _depth(tree) > MOST_DEPTH:
        raise InvalidExpression(f"it is nested more than {MOST_DEPTH} deep: split it into several columns")
    return tree


def walk(tree: Expression) -> Iterator[Expression]:
    """Every node, from left to right."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Operation):
            waiting += reversed(node.operands)


def columns_in(tree: Expression) -> list[str]:
    return list(dict.fromkeys(node.column for node in walk(tree) if isinstance(node, Name)))


def uses(tree: Expression, operator: Operator) -> bool:
    return any(isinstance(node, Operation) and node.operator == operator for node in walk(tree))


def _depth(tree: Expression) -> int:
    level, depth = [tree], 0
    while level:
        level = [operand for node in level if isinstance(node, Operation) for operand in node.operands]
        depth += 1
    return depth


@dataclass(frozen=True)
class _Reader:
    """Turns Python's syntax tree into ours, and refuses whatever ours has no node for."""

    source: str

    def read(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(str(text)):
                return _text_constant(text)
            case ast.Constant(None):
                return Constant(None)
            case ast.Constant(int() | float() as number) if number < LARGEST_CONSTANT:
                return Constant(float(number))
            case ast.Name():
                return Name(self._text(node))  # Python changes some letters of a name, such as the micro sign.
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _negative(self.read(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return Operation("not", (self.read(operand),))
            case ast.BinOp(left, symbol, right) if type(symbol) in SYMBOLS:
                return Operation(SYMBOLS[type(symbol)], (self.read(left), self.read(right)))
            case ast.BoolOp(symbol, parts):
                return _joined("and" if isinstance(symbol, ast.And) else "or", [self.read(part) for part in parts])
            case ast.Compare(left, symbols, others):
                if any(isinstance(part, ast.Compare) for middle in others[:-1] for part in ast.walk(middle)):
                    raise InvalidExpression("a comparison cannot stand in the middle of another")
                pairs = zip([left, *others], symbols, others, strict=False)
                return _joined("and", [self._comparison(*pair) for pair in pairs])
            case ast.IfExp(test, then, otherwise):
                return Operation("if", (self.read(test), self.read(then), self.read(otherwise)))
            case ast.Call(ast.Name("col"), [ast.Constant(str(column))], []) if not UNWRITABLE.search(column):
                return Name(column)
            case ast.Call(ast.Name(function), arguments, []):
                return _call(function, [self.read(argument) for argument in arguments])
        hint = HINTS.get(type(node.op if isinstance(node, ast.BinOp) else node))
        raise InvalidExpression(f"{shown(self._text(node))} is not supported" + (f". {hint}" if hint else ""))

    def _comparison(self, left: ast.expr, symbol: ast.cmpop, right: ast.expr) -> Expression:
        if isinstance(symbol, ast.In | ast.NotIn):
            listed = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else []
            choices = [self.read(choice) for choice in listed]
            if not choices or not all(isinstance(choice, Constant) and choice.value is not None for choice in choices):
                raise InvalidExpression("`in` takes a list of numbers or texts, as in stage in ['III', 'IV']")
            found = Operation("in", (self.read(left), *choices))
            return found if isinstance(symbol, ast.In) else Operation("not", (found,))
        operands = self.read(left), self.read(right)
        if type(symbol) not in SYMBOLS or Constant(None) in operands:
            raise InvalidExpression("test for a missing value with missing(x)")
        return Operation(SYMBOLS[type(symbol)], operands)

    @cached_property
    def _lines(self) -> list[bytes]:
        """A node's columns count the bytes of UTF-8."""
        return self.source.encode().splitlines()

    def _text(self, node: ast.expr) -> str:
        """As far as its first line goes. `ast.get_source_segment` would split the source anew for every name."""
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return self._lines[node.lineno - 1][node.col_offset : end].decode()


def _text_constant(text: str) -> Constant:
    if not text.strip():
        raise InvalidExpression("an empty cell is a missing value, so write None for one, or test it with missing(x)")
    if UNWRITABLE.search(text):
        raise InvalidExpression("a text in it has a character that cannot be written")
    return Constant(text)


def _negative(operand: Expression) -> Expression:
    if isinstance(operand, Constant) and isinstance(operand.value, float):
        return Constant(-operand.value)
    return Operation("-", (ZERO, operand))


def _call(function: str, arguments: list[Expression]) -> Expression:
    operator = cast(Operator, function)
    if function in ("min", "max") and len(arguments) > 1:
        return reduce(lambda first, second: Operation(operator, (first, second)), arguments)
    if N_ARGUMENTS.get(function) == len(arguments):
        return Operation(operator, tuple(arguments))
    known = "log(x), log2(x), log10(x), exp(x), sqrt(x), abs(x), min(x, y), max(x, y), missing(x) and days(from, to)"
    raise InvalidExpression(f"there is no function {shown(function)} of {len(arguments)} values. There are {known}")


def _joined(operator: Literal["and", "or"], parts: list[Expression]) -> Expression:
    """A part that tests for a gap decides first, so that `missing(x) or x < 5` is 1 where x is missing."""
    *earlier, tree = sorted(parts, key=lambda part: not uses(part, "missing"))
    for part in reversed(earlier):
        if uses(part, "missing"):
            rest = Operation("!=", (tree, ZERO))
            tree = Operation("if", (part, rest, ZERO) if operator == "and" else (part, ONE, rest))
        else:
            tree = Operation(operator, (part, tree))
    return tree
