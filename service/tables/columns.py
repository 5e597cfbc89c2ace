"""Give each column its name and type, from every one of its rows."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.errors import Unusable, shown
from service.tables.cells import IDENTIFIER, MISSING, level_key, to_number
from service.tables.labels import labels_of
from service.tables.naming import Name, column_names, tidy
from service.tables.numerals import Numerals, matches, read_numerals
from service.tables.options import Decimal, ReadAs, ReadOptions
from service.tables.series import Cells, is_blank
from service.tables.spellings import Spellings, spellings_of
from service.tables.table import Column, Numbers, Table
from service.tables.totals import ends_in_total

LONGEST_LABEL = 500


@dataclass(frozen=True, eq=False)
class _Scanned:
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


def typed_table(cells: Cells, options: ReadOptions) -> tuple[Table, ReadAs]:
    filled, read_as = _without_blank_rows(cells.columns), cells.read_as.copy()
    if ends_in_total(filled):
        filled, read_as["skipped_total"] = [series[:-1] for series in filled], True
    names = column_names(cells.names, filled)
    with ThreadPoolExecutor(os.cpu_count()) as cores:
        scanned = list(cores.map(lambda place: _scan(names[place].name, filled[place], options.missing_values), names))
    marks = {
        mark for column in scanned if column.numerals.marks and column.is_numeric for mark in column.numerals.marks
    }
    if "decimal" in read_as:
        marks.add(read_as["decimal"])
    if marks or options.decimal or read_as["format"] in ("delimited", "aligned"):
        read_as["decimal"] = options.decimal or ("," if marks == {","} else ".")
    if options.missing_values:
        read_as["missing_values"] = options.missing_values
    columns = (column.spellings.spread(_typed(column, marks, read_as.get("delimiter"), options)) for column in scanned)
    described = (
        _with_metadata(column, place, names[place], cells) for place, column in zip(names, columns, strict=True)
    )
    return Table(described, cells.weight_column), read_as


def _without_blank_rows(columns: list[pl.Series]) -> list[pl.Series]:
    blank = pl.repeat(True, len(columns[0]) if columns else 0, eager=True)
    for series in sorted(columns, key=lambda series: series.dtype == pl.String):
        blank &= is_blank(series)
        if len(blank) and not blank.any():
            return columns
    if blank.all():
        raise Unusable("no_rows", "The table is empty: it has no rows of data.")
    return [series.filter(~blank) for series in columns]


def _with_metadata(column: Column, position: int, name: Name, cells: Cells) -> Column:
    label = tidy(cells.labels.get(position, ""))[:LONGEST_LABEL]
    coded = cells.value_labels.get(position)
    # Labels such as `25%` are read as numbers, which must not be taken for the codes.
    applies = coded is not None and not (coded.replace_codes and isinstance(column, Numbers))
    return replace(
        column,
        label=label if label and label != name.name else None,
        value_labels=coded.by_code if coded and applies else {},
        repeats=name.repeats,
    )


def _scan(name: str, series: pl.Series, missing_values: list[str]) -> _Scanned:
    if series.dtype != pl.String:
        values = series.to_numpy()
        if not np.isinf(values).any():
            return _Scanned(name, Spellings(series), Numerals(values))
        series = series.fill_nan(None).cast(pl.String)
    spellings = spellings_of(series)
    series = spellings.cells
    if missing_values or not _is_all_numbers(series):
        series = series.str.strip_chars()
        missing = series.str.to_lowercase().is_in([*MISSING, *(cell.strip().lower() for cell in missing_values)])
        series = series.set(missing.fill_null(False), None)
        if series.str.contains("\0", literal=True).any():
            raise Unusable("unreadable_file", f"Column {shown(name)} holds a NUL character, so it is not text.")
    return _Scanned(name, spellings, read_numerals(series), series)


def _is_all_numbers(text: pl.Series) -> bool:
    return bool(np.isfinite(text.cast(pl.Float64, strict=False).to_numpy()).sum() == text.count())


def _typed(column: _Scanned, marks: set[Decimal], delimiter: str | None, options: ReadOptions) -> Column:
    text, values = column.text, _settled(column, marks, delimiter, options.decimal)
    if codes := [code for code in map(to_number, options.missing_values) if code is not None]:
        declared = np.isin(values, codes)
        values = np.where(declared, np.nan, values)
        text = None if text is None else text.set(pl.Series(declared), None)
    if text is None:
        return Numbers(column.name, values)
    if not column.numerals.marks and text.str.contains(IDENTIFIER.pattern).any() and not _is_exact(text, values):
        return labels_of(column.name, text, None, column.spellings.counts)
    n_words = int(np.isnan(values).sum()) - text.null_count()
    if n_words and (n_words == text.count() or not _are_none(text.filter(np.isnan(values)))):
        return labels_of(column.name, text, values, column.spellings.counts)
    return Numbers(column.name, values)


def _is_exact(text: pl.Series, values: NDArray[np.float64]) -> bool:
    """Whether no cell has a leading zero or more digits than its float keeps."""
    return not (matches(text, "^0[0-9]").any() or (values >= 2**53).any())


def _are_none(words: pl.Series) -> bool:
    return all(level_key(word) == "none" for word in words.drop_nulls().unique())


def _settled(
    column: _Scanned, marks: set[Decimal], delimiter: str | None, chosen: Decimal | None
) -> NDArray[np.float64]:
    """The column's numbers, with cells such as `1.234` read by the mark that it, or else the file, proves."""
    text, numerals = column.text, column.numerals
    values, doubtful = numerals.values, numerals.doubtful
    if text is None or not column.is_numeric:
        return values
    # Beside decimal points in a comma-separated file, `1,2` may as well be a list of codes.
    if not chosen and "," in numerals.marks and delimiter == "," and "." in marks:
        return np.where(matches(text, ","), np.nan, values)
    if not len(doubtful):
        return values
    possible = {chosen} if chosen else numerals.marks or marks
    has_comma = matches(text.gather(doubtful), ",").any()
    # Only a spreadsheet groups thousands with points, and then it separates cells with semicolons or tabs.
    if not possible and delimiter not in (";", "\t") and not has_comma:
        possible = {"."}
    # A format that stores numbers hands them over with a point, which says nothing of a `1,500` typed among them.
    if len(possible) != 1 or (has_comma and possible == {"."} and not (chosen or delimiter)):
        first = int(doubtful[0])
        raise Unusable(
            "ambiguous_decimal",
            f"In column {shown(column.name)}, row {column.spellings.first_row(first) + 1}, {shown(text[first])} may be "
            "a decimal fraction or have a thousands separator. Pass decimal=. or decimal=, to say which mark comes "
            "before the decimals.",
        )
    if "," in possible:
        values[doubtful] = numerals.with_comma
    return values
