"""Where the table starts among the first rows of a text file or sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from service.errors import Unusable, listed
from service.tables.cells import is_missing
from service.tables.numerals import marks_of

SAMPLE_ROWS = 100
# Whether a row is a header shows in its first columns and the next few rows.
JUDGED_COLUMNS = 50
JUDGED_ROWS = 20
NAME = re.compile(r"[^<>≤≥]*[^\W\d]")
UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d<>≤≥]\S*/\S+|[x×]?10\S*/[^\W\d]\S*|%|°[cf]|[kmµ]?g|[cm]?m|mmhg|bpm|(year|yr|day)s?", re.I
)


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


@dataclass(frozen=True)
class Layout:
    """`data` are the sampled rows below the header, and `after_line` is the last line that is not data."""

    names: list[str]
    header: bool
    skipped_rows: int
    after_line: int
    data: Sequence[Row]


def find_layout(rows: Sequence[Row], header: bool | None) -> Layout:
    if not rows:
        raise Unusable("empty_file", "The file is empty.")
    start = table_start(rows, header)
    first, below = rows[start], rows[start + 1 :]
    if header is None:
        header = _is_header(first, below)
    if header is None:
        raise Unusable(
            "ambiguous_header",
            f"Line {first.line} ({listed(first.cells, 5)}) may be column names or data. "
            "Pass header=true or header=false.",
        )
    if header and len(below) > 2 and _is_units(below[0], below[1:]):
        return Layout(first.cells, True, start + 1, below[0].last_line, below[1:])
    if header:
        return Layout(first.cells, True, start, first.last_line, below)
    width = max(filled_width(row.cells) for row in rows[start:] if len(row.cells) == len(first.cells))
    names = [f"x{column + 1}" if column < width else "" for column in range(len(first.cells))]
    return Layout(names, False, start, first.line - 1, rows[start:])


def table_start(rows: Sequence[Row], header: bool | None) -> int:
    """How many rows stand above the table. Rows that could be data are never among them."""
    length = usual_length(rows)
    start = 0
    # With no names to go by, only the caller's word or a comment sign makes a row a title.
    while len(rows[start].cells) != length and (
        rows[start].is_comment or (header is not None and rows[start].n_filled == 1)
    ):
        start += 1
    if header is False:
        return start
    for index in range(start + 1, min(len(rows) - 1, SAMPLE_ROWS // 2)):
        if sum(rows[index].is_number) < rows[index].n_filled and _has_titles(rows, index, length):
            start = index
    return start


def usual_length(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells, less the blank ones at the end."""
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def _has_titles(rows: Sequence[Row], index: int, length: int) -> bool:
    """Whether this row is a header, and all above it are titles."""
    row, above, below = rows[index], rows[:index], rows[index + 1 :]
    if all(title.n_filled == 1 for title in above) and row.n_filled > 1:
        return bool(_is_header(row, below))
    if any(row.is_number) or not (over_numbers := _over_numbers(row, below)):
        return False
    stands_apart = row.line > above[-1].last_line + 1 and len(over_numbers) > 1 and len(set(row.cells)) == length

    def is_title(title: Row) -> bool:
        if 2 * sum(title.is_number) > min(title.n_filled, JUDGED_COLUMNS):
            return False
        sparse = 2 * title.n_filled <= row.n_filled or (title.n_filled == 2 < row.n_filled and title.cells[0] != "")
        return stands_apart or sparse or title.is_comment or len(title.cells) != length == len(row.cells)

    return all(map(is_title, above))


def _over_numbers(row: Row, below: Sequence[Row]) -> list[int]:
    """The places of this row's values that stand above a column of numbers."""
    places = []
    for place, cell in enumerate(row.cells[:JUDGED_COLUMNS]):
        column = [
            r.is_number[place] for r in below[:JUDGED_ROWS] if place < len(r.cells) and not is_missing(r.cells[place])
        ]
        if not is_missing(cell) and 2 * sum(column) > len(column):
            places.append(place)
    return places


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether this row has nothing but text above columns of numbers, most of it plainly units."""
    cells = [cell for cell in row.cells[:JUDGED_COLUMNS] if not is_missing(cell)]
    if any(row.is_number) or len(_over_numbers(row, below)) < len(cells):
        return False
    named = [cell for cell in cells if cell != "-"]
    return len(cells) > 1 and 2 * sum(bool(UNIT.fullmatch(cell)) for cell in named) >= len(named)


def _is_header(row: Row, below: Sequence[Row]) -> bool | None:
    """None if the row reads as well as names as it does as data."""
    cells = row.cells[:JUDGED_COLUMNS]
    numbers = [cell for cell, is_number in zip(cells, row.is_number, strict=True) if is_number]
    words = [place for place, cell in enumerate(cells) if not (row.is_number[place] or is_missing(cell))]
    if not numbers:
        return True
    # Years and visit numbers can be names; fractions and repeats cannot.
    could_be_names = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    if any(place in words and NAME.match(cells[place]) for place in _over_numbers(row, below)):
        return True if could_be_names or len(words) > len(numbers) else None
    if not could_be_names:
        return False
    if not words:
        # pandas numbers the columns of an array from 0.
        return None if len(numbers) > 1 and numbers == [str(place) for place in range(len(numbers))] else False
    recur = all(any(cells[place] in other.cells[place : place + 1] for other in below) for place in words)
    return False if recur else None
