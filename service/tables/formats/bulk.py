"""The fast way through a large delimited file: Polars parses it as saved.

Polars pads short rows, knows one line end, and takes `1.234` for a fraction even among decimal commas. So its reading
is kept only where counts of the file's bytes prove that none of this happened.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from service.settings import Limits
from service.tables.cells import is_missing
from service.tables.formats.decoding import BLOCK
from service.tables.layout import Layout, filled_width, usual_length
from service.tables.numerals import marks_of
from service.tables.options import Decimal, ReadAs, ReadOptions
from service.tables.rows import JUDGED_ROWS
from service.tables.series import Cells
from service.tables.sizes import check_shape, most_rows

SMALLEST_BYTES = 2**14


def read_bulk(
    path: Path, head: Sequence[str], layout: Layout, read_as: ReadAs, options: ReadOptions, limits: Limits
) -> Cells | None:
    """None if the file must be read row by row."""
    if path.stat().st_size < SMALLEST_BYTES or not layout.data:
        return None
    delimiter, width = read_as["delimiter"], usual_length(layout.data)
    body = _Body(path, "".join(head[: layout.after_line]))
    n_lines = body.count("\r" if head[0].endswith("\r") else "\n") + 1
    if n_lines > most_rows(width, limits):
        # Blank lines and line breaks in cells are not rows, but there is room for only so many.
        n_split = body.count(delimiter) // (width - 1) if len(delimiter) == 1 < width else body.count_filled_lines()
        check_shape(max(min(n_lines - 1, n_split), n_lines // 2 - 1), min(width, len(layout.names)), limits)
        return None
    fits = max(2, filled_width(layout.names)) <= width <= limits.max_columns and n_lines * width <= 2 * len(body.bytes)
    if not fits or len(delimiter) > 1 or any(line.endswith("\r") for line in head):
        return None

    mark, fractional = _fractional_columns(layout, delimiter, options.decimal)
    frame = body.parse(delimiter, width, mark, fractional, layout) if fractional else None
    if frame is not None:
        read_as = {**read_as, "decimal": mark}
    elif (frame := body.parse(delimiter, width, mark, set(), layout)) is None:
        return None
    columns = frame.get_columns()
    if any(extra.count() for extra in columns[len(layout.names) :]):
        return None
    return Cells(layout.names[:width], columns[: len(layout.names)], read_as)


def _fractional_columns(layout: Layout, delimiter: str, chosen: Decimal | None) -> tuple[Decimal, set[int]]:
    """The columns that can be parsed straight to floats, as a proven fraction rules out identifiers."""
    proven: dict[int, Decimal] = {}
    for place, cells in enumerate(zip_longest(*(row.cells for row in layout.data[:JUDGED_ROWS]), fillvalue="")):
        readings = {tuple(marks_of(cell)) for cell in cells if not is_missing(cell)} - {(".", ",")}
        has_percents = any(cell.endswith("%") for cell in cells)
        if len(readings) == 1 and not has_percents and (marks := readings.pop()) and marks[0] != delimiter:
            proven[place] = marks[0]
    mark = chosen or (Counter(proven.values()).most_common(1)[0][0] if proven else ".")
    return mark, {place for place in proven if proven[place] == mark}


class _Body:
    """The file below its header."""

    def __init__(self, path: Path, above: str) -> None:
        data = np.asarray(np.memmap(path, mode="r"))
        bom = 3 if data[:3].tobytes() == "\ufeff".encode() else 0
        self.path, self.lines_above, self.bytes = path, above.count("\n"), data[bom + len(above.encode()) :]

    def count(self, character: str) -> int:
        starts = range(0, len(self.bytes), BLOCK)
        return sum(int(np.count_nonzero(self.bytes[start : start + BLOCK] == ord(character))) for start in starts)

    def count_filled_lines(self) -> int:
        is_end = np.frombuffer(self.bytes.tobytes().translate(None, b' \t"'), np.uint8) <= ord("\r")
        return int(np.count_nonzero(is_end[1:] > is_end[:-1]))

    def parse(
        self, delimiter: str, width: int, mark: Decimal, fractional: set[int], layout: Layout
    ) -> pl.DataFrame | None:
        gaps = (
            {cell for row in layout.data for cell in set(row.cells) if cell and is_missing(cell)} if fractional else ()
        )
        try:
            frame = pl.read_csv(
                self.path,
                has_header=False,
                skip_lines=self.lines_above,
                separator=delimiter,
                schema={str(place): pl.Float64 if place in fractional else pl.String for place in range(width)},
                decimal_comma=bool(fractional) and mark == ",",
                null_values=list(gaps) or None,
                glob=False,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        tail = self.bytes[-BLOCK:].tobytes()
        frame = frame.head(frame.height - max(0, tail[len(tail.rstrip(b"\r\n")) :].count(b"\n") - 1))

        # A short row leaves the last column null, and the file with fewer delimiters than its rows need.
        padded = frame[:, -1].has_nulls()
        if padded and self._outside_text(delimiter, frame) != frame.height * (width - 1):
            return None
        # A row of nothing but `NA` is a patient, and would now pass for a blank row.
        if padded and gaps and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            return None
        if fractional and mark == "," and self._outside_text(".", frame):
            return None
        # Polars keeps the quotation marks of a cell that has a space before them.
        quoted = pl.any_horizontal(pl.col(pl.String).str.contains('^ +"').any())
        return None if len(fractional) < width and frame.select(quoted).item() else frame

    def _outside_text(self, character: str, frame: pl.DataFrame) -> int:
        """How often a character occurs other than in the text cells."""
        inside = frame.select(pl.col(pl.String).str.count_matches(character, literal=True).sum())
        return self.count(character) - sum(map(sum, inside.rows()))
