"""The steps that turn a patient's cell into an input's coded value: recodes, levels and fences."""

from collections.abc import Iterator
from math import isnan
from typing import Literal

from service.modeling.design.expression import ZERO, Constant, Expression, Name
from service.modeling.design.inputs import BLANK, Categorical, Input, Numeric, Variable
from service.modeling.export.calendar import day_number
from service.modeling.export.steps import NOTHING, CellText, CellValue, StepList, apply, between, only_if
from service.tables.cells import MISSING, level_key, to_number
from service.tables.table import number_text

# Two numbers past every fence. They keep a cell that cannot be used apart from a gap, which an expression may allow.
UNUSABLE, GAP = 1e300, 2e300


def cell_type(variable: Input) -> Literal["number", "text"]:
    is_date = isinstance(variable, Numeric) and variable.date
    return "text" if is_date or _texts(variable) else "number"


def read_input(variable: Input, may_be_missing: bool, steps: StepList) -> tuple[Name, Expression]:
    """The coded value, which is missing for a gap and for a fault alike, and 1 or 0 for whether it is a gap.

    Unless the input `may_be_missing`, a gap counts as a fault.
    """
    name = variable.name
    text = steps.add(CellText(name), f"{name} text")
    is_date = isinstance(variable, Numeric) and variable.date
    is_code = isinstance(variable, Categorical) or variable.binary or is_date
    number = steps.add(CellValue(name, text.column, "code" if is_code else "number"), f"{name} number")
    texts = _texts(variable) | ({"true": 1, "false": 0} if isinstance(variable, Numeric) and variable.binary else {})
    blank = _coded(variable, BLANK) if BLANK in variable.recode else GAP
    reads_blanks = may_be_missing or blank != GAP
    if reads_blanks:
        texts = dict.fromkeys(sorted(MISSING - {BLANK}), blank) | texts
    choices = [steps.look_up(text, texts.items(), name), steps.look_up(number, numerals(variable).items(), name)]
    if isinstance(variable, Numeric):
        digits = steps.add(CellValue(name, text.column, "date"), f"{name} digits")
        choices.append(day_number(digits, steps, name) if is_date else number)
    if reads_blanks:
        choices.append(apply("if", apply("missing", text), blank, UNUSABLE))
    coded = steps.simple(_first_present(choices), name)
    is_gap = apply("if", apply("==", coded, GAP), 1, 0) if may_be_missing else ZERO
    return steps.add(within_fences(variable, coded), name), is_gap


def within_fences(variable: Variable, coded: Name | Constant) -> Expression:
    floor, _, _, ceiling = variable.limits
    if isinstance(variable, Numeric) and variable.binary:
        return only_if(apply("or", apply("==", coded, 0), apply("==", coded, 1)), coded)
    return between(coded, floor, ceiling)


def numerals(variable: Variable) -> dict[float, float]:
    """The coded value of each level or recoded cell that is a number. `007` is none: it is not the level `7`."""
    found = {}
    for cell in _known_cells(variable):
        if (number := to_number(cell)) is not None and level_key(number_text(number)) == level_key(cell):
            found[number] = _coded(variable, cell)
    return found


def _texts(variable: Input) -> dict[str, float]:
    """The coded value of each other level or recoded cell, in every spelling that `CellText` may give it."""
    numbers = {number_text(number) for number in numerals(variable)}
    spellings = (spelling for cell in _known_cells(variable) for spelling in _spellings(cell))
    known = {level_key(cell) for cell in _known_cells(variable)}
    return {
        spelling: _coded(variable, spelling)
        for spelling in spellings
        if spelling and spelling not in numbers and level_key(spelling) in known
    }


def _spellings(cell: str) -> Iterator[str]:
    """Some targets lower only the letters A to Z, and none folds case as fully as the service does."""
    yield level_key(cell)
    for written in (cell, cell.upper(), cell.title(), cell.capitalize()):
        yield written.strip().lower()
        yield "".join(letter.lower() if letter.isascii() else letter for letter in written.strip())


def _known_cells(variable: Variable) -> list[str]:
    return [*(variable.levels if isinstance(variable, Categorical) else ()), *variable.recode]


def _coded(variable: Variable, cell: str) -> float:
    coded = variable.code(cell)
    return GAP if isnan(coded) else min(coded, UNUSABLE)


def _first_present(choices: list[Expression]) -> Expression:
    *earlier, tree = [choice for choice in choices if choice != NOTHING] or [NOTHING]
    for choice in reversed(earlier):
        tree = apply("if", apply("missing", choice), tree, choice)
    return tree
