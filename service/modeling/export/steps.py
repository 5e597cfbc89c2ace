"""What an exported model is made of: named steps, and a sum of terms.

A step's expression is one of the design's trees, with fewer operators so that every target can print it:

- `+ - * / ** log exp sqrt abs` take and give numbers, and are only ever given operands for which they are defined;
- `if` takes a test, and gives a missing value if the test is missing;
- a test is a comparison, `missing`, or two tests joined by `and` or `or`.

Any value may be missing, and arithmetic and comparisons on a missing value are missing.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from service.modeling.design.expression import Constant, Expression, Name, Operation, Operator, columns_in

NOTHING = Constant(None)
MOST_NESTING = 4
"""Deeper expressions become steps of their own, as the parsers of R and SQLite refuse deep nesting."""
# Without square brackets, at which one PMML scorer cuts a constant short.
ISO_DATE = r"^(\d{4})-(\d{2})-(\d{2})"
NUMERAL = r"^(\+|-)?(\d+\.?\d*|\.\d+)(e(\+|-)?\d+)?$"


@dataclass(frozen=True)
class CellText:
    """A patient's cell in lower case, without outer spaces. Missing if it is empty."""

    column: str


@dataclass(frozen=True)
class CellValue:
    """The cell as a number, or as a date's eight digits. Missing if it is none. `text` names its `CellText`.

    A `code` is a number that stands for a level, or for yes or no.
    """

    column: str
    text: str
    kind: Literal["number", "code", "date"]


@dataclass(frozen=True)
class TableLookup:
    """The number that `table` has for the value of the step `key`. Missing if it has none."""

    key: str
    table: tuple[tuple[str | float, float], ...]


@dataclass(frozen=True)
class Floor:
    """The value of a step, rounded down."""

    step: str


Definition = Expression | CellText | CellValue | TableLookup | Floor


@dataclass(frozen=True)
class Formula:
    """The log-odds are `intercept` plus each term's coefficient times its value. A step uses only earlier ones.

    `cell_types` says what each input's column is expected to hold, for a target that must declare it.
    """

    cell_types: dict[str, Literal["number", "text"]]
    steps: dict[str, Definition]
    intercept: float
    terms: list[tuple[float, Name]]


class StepList:
    """Collects steps. Their names are plain in every target, and are none of the `reserved` ones."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._names: dict[Definition, str] = {}

    def add(self, definition: Definition, hint: str) -> Name:
        """A step that has been added before keeps its name. `hint` makes a new name readable."""
        if definition not in self._names:
            stem = re.sub("[^a-z0-9]+", "_", hint.lower()).lstrip("_0123456789")[:40].rstrip("_") or "value"
            number = len(self._names) + 1
            while (name := f"{stem}_{number}") in self._taken:
                number += 1
            self._taken.add(name)
            self._names[definition] = name
        return Name(self._names[definition])

    def simple(self, tree: Expression, hint: str) -> Name | Constant:
        """The tree as something short enough to write twice."""
        return self.add(tree, hint) if isinstance(tree, Operation) else tree

    def shallow(self, tree: Expression, hint: str) -> Expression:
        return self.add(tree, hint) if _nesting(tree) > MOST_NESTING else tree

    def look_up(self, key: Expression, table: Iterable[tuple[str | float, float]], hint: str) -> Expression:
        key, entries = self.simple(key, hint), dict(table)
        if isinstance(key, Constant):
            return NOTHING if key.value is None else Constant(entries.get(key.value))
        return self.add(TableLookup(key.column, tuple(entries.items())), hint) if entries else NOTHING

    def needed_for(self, results: Iterable[Name]) -> dict[str, Definition]:
        """In their order, less those that no result uses."""
        needed, kept = {result.column for result in results}, []
        for definition, name in reversed(self._names.items()):
            if name in needed:
                needed.update(steps_in(definition))
                kept.append((name, definition))
        return dict(reversed(kept))


def steps_in(definition: Definition) -> list[str]:
    """The steps that a definition uses."""
    match definition:
        case CellText():
            return []
        case CellValue(text=step) | TableLookup(key=step) | Floor(step=step):
            return [step]
        case _:
            return columns_in(definition)


def apply(operator: Operator, *operands: Expression | float) -> Operation:
    """An operation whose operands may be given as plain numbers."""
    trees = (Constant(float(own)) if isinstance(own, int | float) else own for own in operands)
    return Operation(operator, tuple(trees))


def only_if(test: Expression, value: Expression | float) -> Operation:
    return apply("if", test, value, NOTHING)


def between(value: Name | Constant, lowest: float, highest: float) -> Operation:
    """The value, or nothing if it lies outside these limits."""
    return only_if(apply("and", apply(">=", value, lowest), apply("<=", value, highest)), value)


def _nesting(tree: Expression) -> int:
    return 1 + max(map(_nesting, tree.operands)) if isinstance(tree, Operation) else 0
