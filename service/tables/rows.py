"""Whether one of a file's first rows holds names, labels, units or a patient, judged by the rows below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from service.tables.cells import is_missing
from service.tables.numerals import marks_of

# Whether a row is a header shows in its first columns and the next few rows.
JUDGED_COLUMNS = 50
JUDGED_ROWS = 20
NAME = re.compile(r"[^<>≤≥]*[^\W\d]")
UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d<>≤≥]\S*/\S+|[x×]?10\S*/[^\W\d]\S*|[%‰$€£]|°[cf]|[kmµ]?g|[cm]?m|mmhg|bpm|(year|yr|day)s?", re.I
)
LONGEST_UNIT = 40
YEAR = re.compile("(19|20)[0-9]{2}")
# What people type for a patient where a measurement should be.
NO_VALUE = re.compile(
    r"(?i)[<>≤≥].{0,12}|\W+|n\W?[adkr]\W?|k\W?a\W?|none|missing|unknown|unk|refused|declined|pending|withdrawn|excluded"
    r"|(not|no) (known|done|data|available|measured|recorded|applicable)|unbekannt|fehlt|inconnu|desconocido"
)


class Verdict(NamedTuple):
    """The likelier answer, and whether it is sure enough to go unasked."""

    holds: bool
    is_sure: bool = True


@dataclass(frozen=True)
class Row:
    """Stripped cells, not all blank, and the lines of the file on which they start and end."""

    cells: list[str]
    line: int
    last_line: int

    @cached_property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @cached_property
    def is_number(self) -> list[bool]:
        return [bool(marks_of(cell)) for cell in self.cells[:JUDGED_COLUMNS]]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("#", "%", "//"))


def over_numbers(row: Row, below: Sequence[Row]) -> list[int]:
    """The places of this row's values that stand above a column of numbers."""
    places = []
    for place, cell in enumerate(row.cells[:JUDGED_COLUMNS]):
        column = [
            r.is_number[place] for r in below[:JUDGED_ROWS] if place < len(r.cells) and not is_missing(r.cells[place])
        ]
        if not is_missing(cell) and 2 * sum(column) > len(column):
            places.append(place)
    return places


def is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether this row has nothing but text above columns of numbers, most of it plainly units."""
    cells = [cell for cell in row.cells[:JUDGED_COLUMNS] if not is_missing(cell)]
    if any(row.is_number) or len(over_numbers(row, below)) < len(cells):
        return False
    named = [cell for cell in cells if cell != "-"]
    return len(cells) > 1 and 2 * sum(
        len(cell) <= LONGEST_UNIT and bool(UNIT.fullmatch(cell)) for cell in named
    ) >= len(named)


def is_heading(row: Row, below: Sequence[Row]) -> Verdict:
    """Whether this row heads its columns with words, as names and labels do, and so is no patient.

    A word above numbers counts twice as evidence. A word above categories, and not one of them, counts once.
    """
    filled = [place for place, cell in enumerate(row.cells[:JUDGED_COLUMNS]) if not is_missing(cell)]
    above_numbers = over_numbers(row, below)
    words = [row.cells[place] for place in above_numbers]
    if any(row.is_number) or any(map(NO_VALUE.fullmatch, words)) or (len(words) > 1 and len(set(words)) == 1):
        return Verdict(False)
    if any(_is_like_its_column(row, below, place) for place in filled):
        return Verdict(False)
    n_above_categories = sum(_are_categories(_column(below, place)) for place in filled if place not in above_numbers)
    evidence = 2 * len(above_numbers) + n_above_categories
    return Verdict(evidence >= 2 and len(filled) > 1, is_sure=evidence != 2 or len(filled) == 1)


def is_header(row: Row, below: Sequence[Row]) -> Verdict:
    """Whether the table's first row names its columns."""
    cells = row.cells[:JUDGED_COLUMNS]
    numbers = [cell for cell, is_number in zip(cells, row.is_number, strict=True) if is_number]
    words = [place for place, cell in enumerate(cells) if not (row.is_number[place] or is_missing(cell))]
    above_numbers = over_numbers(row, below)
    if not numbers:
        return Verdict(True) if above_numbers else _is_header_of_text(row, below, words)
    # Years and visit numbers can be names; fractions and repeats cannot.
    could_be_names = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    like_data = [place for place in words if _is_like_its_column(row, below, place)]
    if any(NAME.match(cells[place]) for place in {*words} & {*above_numbers} - {*like_data}):
        if could_be_names or len(words) > len(numbers):
            return Verdict(True, is_sure=not like_data)
        return Verdict(False, is_sure=False)
    if not could_be_names:
        return Verdict(False)
    if len(like_data) < len(words):
        return Verdict(not like_data, is_sure=False)
    return Verdict(True, is_sure=False) if not words and _counts_up(numbers) else Verdict(False)


def _counts_up(numbers: list[str]) -> bool:
    """Whether they are years in order, or count from 0 as pandas numbers the columns of an array."""
    are_years = len(numbers) > 2 and all(map(YEAR.fullmatch, numbers)) and numbers == sorted(numbers)
    return are_years or (len(numbers) > 1 and numbers == [str(place) for place in range(len(numbers))])


def _is_header_of_text(row: Row, below: Sequence[Row], words: list[int]) -> Verdict:
    """With no numbers to go by, a patient's cells are like those below them and names are not."""
    # Files that were joined repeat their header, though not at once or often.
    is_repeated = [other.cells == row.cells for other in below]
    if sum(is_repeated) < 3 and not any(is_repeated[:1]):
        below = [other for other in below if other.cells != row.cells]
    for_patient = for_names = 0
    for place in words:
        column = _column(below, place)
        if _is_like_its_column(row, below, place):
            # A column of ticks and blanks may well hold its own name.
            for_patient += len(set(column)) > 1 or len(column) == len(below)
        elif _are_categories(column):
            for_names += 1
        elif column and all(map(_has_digit, column)) and not _has_digit(row.cells[place]):
            return Verdict(True)
    if not for_patient or for_names > for_patient:
        return Verdict(True)
    return Verdict(False, is_sure=not for_names and for_patient > 1)


def _is_like_its_column(row: Row, below: Sequence[Row], place: int) -> bool:
    """Whether the cell occurs again below it, in any case and with any digits, as ids and dates do."""
    return _shape(row.cells[place]) in map(_shape, _column(below, place))


def _shape(cell: str) -> str:
    return re.sub("[0-9]+", "0", cell.casefold())


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return [row.cells[place] for row in rows if place < len(row.cells) and row.cells[place]]


def _are_categories(cells: list[str]) -> bool:
    """Whether the cells repeat so much that a new one would be a surprise."""
    return len(cells) >= 4 * len(set(cells)) > 0


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
