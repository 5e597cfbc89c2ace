"""Split text into rows of cells, and find the delimiter that does it."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from service.errors import Unusable
from service.tables.layout import SAMPLE_ROWS, table_start, usual_length
from service.tables.options import ReadOptions
from service.tables.rows import Row
from service.tables.sizes import LONGEST_TEXT

WHITESPACE = "whitespace"
# A comma or space is often part of a cell, so the rarer characters come first.
DELIMITERS = ["\t", "|", ";", ",", WHITESPACE]
SEP_LINE = re.compile(r'"?sep=([\t!#-~])"?[,;\t ]*[\r\n]', re.IGNORECASE)

csv.field_size_limit(LONGEST_TEXT)


def split_rows(lines: Iterable[str], delimiter: str, after_line: int = 0) -> Iterator[Row]:
    """The rows that are not blank. Lines keep their ends, as from a file opened with `newline=""`."""
    lines = islice(lines, after_line, None)
    if delimiter == WHITESPACE:
        lines, delimiter = (line.replace("\t", " ").strip() + "\n" for line in lines), " "
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            # DOS ends a file with Ctrl-Z.
            yield "" if line.startswith("\x1a") else line

    last_line = after_line
    try:
        for cells in csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True):
            if len(pending) > 1:
                # A stray quote would swallow the rows below it, so a cell with a line break must be quoted exactly.
                tight = (re.sub(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', line) for line in pending)
                next(csv.reader(tight, delimiter=delimiter, skipinitialspace=True, strict=True))
            if any(cells := list(map(str.strip, cells))):
                yield Row(cells, last_line + 1, last_line + len(pending))
            last_line += len(pending)
            pending.clear()
    except csv.Error as error:
        raise Unusable(
            "unclosed_quote",
            f"A cell on line {last_line + 1} opens a quotation mark that is not closed where the cell ends, or has "
            f"over {csv.field_size_limit():,} characters. Close the mark, and double any that is inside the cell.",
        ) from error


def sample_rows(head: Sequence[str], options: ReadOptions) -> tuple[str, list[Row]]:
    """The delimiter of a file that starts with these lines, and its first rows."""
    declared = SEP_LINE.match(head[0]) if head else None
    given = {"tab": "\t", " ": WHITESPACE}.get(options.delimiter or "", options.delimiter) or (declared and declared[1])
    above = options.header_row - 1 if options.header_row else int(bool(declared))
    if given:
        return given, _sample(head, given, above, least=1)
    text = "".join(head)
    samples = {d: _sample(head, d, above) for d in DELIMITERS if (" " if d == WHITESPACE else d) in text}
    agreement = {d: _agreement(rows) for d, rows in samples.items()}
    likely = [d for d in samples if agreement[d] > 0.75 * max(agreement.values())]
    if not likely:
        return ",", _sample(head, ",", above, least=1)
    if likely[-2:] == [",", WHITESPACE] and all(all(row.is_number) for row in samples[WHITESPACE][-3:]):
        likely.remove(",")
    delimiter = min(likely, key=lambda d: _misfit(samples[d], d, options.header))
    return delimiter, samples[delimiter]


def _sample(head: Sequence[str], delimiter: str, after_line: int, least: int = 0) -> list[Row]:
    rows: list[Row] = []
    # The head may end inside a quoted cell. A true fault is met again, and named, when the whole file is read.
    try:
        rows.extend(islice(split_rows(head, delimiter, after_line), SAMPLE_ROWS))
    except Unusable:
        if len(rows) < least:
            raise
    return rows


def _agreement(rows: Sequence[Row]) -> float:
    """The share of rows that split into the usual number of cells, if that is more than one."""
    length = usual_length(rows) if rows else 1
    return sum(len(row.cells) == length for row in rows) / len(rows) if length > 1 else 0


def _misfit(rows: Sequence[Row], delimiter: str, header: bool | None) -> tuple[bool, bool, int]:
    """Least for the delimiter under which the table starts evenly, and with the fewest rows taken for titles."""
    start, length = table_start(rows, header), usual_length(rows)
    return any(len(row.cells) != length for row in rows[start : start + 2]), delimiter == WHITESPACE, start
