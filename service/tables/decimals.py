"""Settle whether `1.234` and `1,234` are fractions or thousands, from what the rest of the file proves."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.errors import shown
from service.questions import Answer, Question
from service.tables.numerals import OTHER, Numerals, matches
from service.tables.options import Decimal
from service.tables.spellings import Spellings
from service.tables.table import number_text


@dataclass(frozen=True, eq=False)
class ScannedColumn:
    """A column whose numbers still wait for the file's decimal mark. `text` is None if the format stored numbers.

    `numerals` and `text` have one entry for each of the `spellings`.
    """

    name: str
    spellings: Spellings
    numerals: Numerals
    text: pl.Series | None = None

    @property
    def is_numeric(self) -> bool:
        if self.text is None:
            return True
        counts = self.spellings.counts
        return bool(
            2 * counts[~np.isnan(self.numerals.values)].sum() > counts[self.text.is_not_null().to_numpy()].sum()
        )

    @property
    def doubtful_cells(self) -> pl.Series:
        """Those whose value depends on the mark."""
        return pl.Series(dtype=pl.String) if self.text is None else self.text.gather(self.numerals.doubtful)


@dataclass(frozen=True)
class DecimalMarks:
    """The marks that the file's cells prove, its delimiter if it is text, and the mark that the caller chose."""

    proven: frozenset[Decimal]
    delimiter: str | None
    chosen: Decimal | None

    def leave_in_doubt(self, column: ScannedColumn) -> bool:
        has_doubts = len(column.numerals.doubtful) > 0 and column.is_numeric
        return has_doubts and not self._may_be_lists(column) and self._mark_of(column) is None

    def values_of(self, column: ScannedColumn) -> NDArray[np.float64]:
        """The column's numbers, with NaN for any other cell."""
        values, doubtful = column.numerals.values, column.numerals.doubtful
        if column.text is None or not column.is_numeric:
            return values
        if self._may_be_lists(column):
            return np.where(matches(column.text, ","), np.nan, values)
        if len(doubtful) and self._mark_of(column) == ",":
            values = values.copy()
            values[doubtful] = column.numerals.with_comma
        return values

    def _may_be_lists(self, column: ScannedColumn) -> bool:
        """Beside decimal points in a comma-separated file, `1,2` may as well be a list of codes."""
        return not self.chosen and "," in column.numerals.marks and self.delimiter == "," and "." in self.proven

    def _mark_of(self, column: ScannedColumn) -> Decimal | None:
        """The mark that the column proves, or else the file."""
        if self.chosen:
            return self.chosen
        possible = column.numerals.marks or self.proven
        has_comma = matches(column.doubtful_cells, ",").any()
        # Only a spreadsheet groups thousands with points, and then it separates cells with semicolons or tabs.
        if not possible and self.delimiter not in (";", "\t") and not has_comma:
            return "."
        # A format that stores numbers hands them over with a point, which says nothing of a `1,500` typed among them.
        if has_comma and possible == {"."} and not self.delimiter:
            return None
        return next(iter(possible)) if len(possible) == 1 else None


def decimal_question(column: ScannedColumn, delimiter: str | None) -> Question:
    """Asks about the column's first doubtful cell. The answer holds for the whole file."""
    numerals, cell = column.numerals, column.doubtful_cells[0]
    first = int(numerals.doubtful[0])
    readings: dict[Decimal, float] = {".": float(numerals.values[first]), ",": float(numerals.with_comma[0])}
    likelier = _likelier_mark(readings, np.delete(numerals.values, numerals.doubtful), delimiter)
    return Question(
        code="ambiguous_decimal",
        column=column.name,
        detail=f"In column {shown(column.name)}, row {column.spellings.first_row(first) + 1}, {shown(cell)} may be "
        "a decimal fraction or have a thousands separator. Pass decimal=. or decimal=, to say which mark comes "
        "before the decimals.",
        answers=[
            Answer(label=f"{shown(cell)} is {number_text(readings[mark])}", set={"decimal": mark})
            for mark in (likelier, OTHER[likelier])
        ],
    )


def _likelier_mark(readings: dict[Decimal, float], others: NDArray[np.float64], delimiter: str | None) -> Decimal:
    """The mark that puts a cell nearer to the column's other values, or else the usual one for the delimiter."""
    sizes = np.abs(others[np.isfinite(others) & (others != 0)])
    if not len(sizes):
        return "," if delimiter == ";" else "."
    return min(readings, key=lambda mark: abs(np.log(abs(readings[mark]) / np.median(sizes))))
