"""Give each column its name and type, from every one of its rows."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.errors import Unusable, listed, shown
from service.questions import Answer, Question
from service.settings import usable_cores
from service.tables.cells import IDENTIFIER, MISSING, level_key, to_number
from service.tables.decimals import DecimalMarks, ScannedColumn, decimal_question
from service.tables.identifiers import keeps_its_digits
from service.tables.labels import labels_of
from service.tables.naming import UniqueName, column_names, tidy
from service.tables.numerals import Numerals, read_numerals
from service.tables.options import ReadAs, ReadOptions
from service.tables.series import Cells, is_blank
from service.tables.spellings import Spellings, spellings_of
from service.tables.table import Column, Numbers, Table
from service.tables.totals import ends_in_total

LONGEST_LABEL = 500
FEWEST_MEASURED_VALUES = 10


def typed_table(cells: Cells, options: ReadOptions, questions: list[Question]) -> tuple[Table, ReadAs]:
    """Doubts are added to `questions`, and the table is as their first answers would make it."""
    filled, read_as = _without_blank_rows(cells.columns), cells.read_as.copy()
    if ends_in_total(filled):
        filled, read_as["skipped_total"] = [series[:-1] for series in filled], True
    names = column_names(cells.names, filled)
    with ThreadPoolExecutor(usable_cores()) as cores:
        scanned = list(cores.map(lambda place: _scan(names[place].name, filled[place], options.missing_values), names))
    proven = {
        mark for column in scanned if column.numerals.marks and column.is_numeric for mark in column.numerals.marks
    }
    if "decimal" in read_as:
        proven.add(read_as["decimal"])
    decimals = DecimalMarks(frozenset(proven), read_as.get("delimiter"), options.decimal)
    if unsettled := next((column for column in scanned if decimals.leave_in_doubt(column)), None):
        questions.append(decimal_question(unsettled, decimals.delimiter))
        decimals = replace(decimals, chosen=questions[-1]["answers"][0]["set"]["decimal"])
    if proven or options.decimal or read_as["format"] in ("delimited", "aligned"):
        read_as["decimal"] = options.decimal or ("," if proven == {","} else ".")
    if options.missing_values:
        read_as["missing_values"] = options.missing_values

    columns = []
    for (position, name), column in zip(names.items(), scanned, strict=True):
        typed = _typed(column, decimals.values_of(column), options.missing_values)
        columns.append(_with_metadata(column.spellings.spread(typed), position, name, cells))
    if not options.number_repeats:
        questions.extend(_repeated_measurements(columns))
    return Table(columns, cells.weight_column), read_as


def _repeated_measurements(columns: list[Column]) -> list[Question]:
    """Forms repeat names such as `Complete?`. But two measurements with one name may be a slip in the header."""
    measured = Counter(
        column.repeats
        for column in columns
        if column.repeats and isinstance(column, Numbers) and len(np.unique(column.values)) >= FEWEST_MEASURED_VALUES
    )
    if not (repeated := [name for name, count in measured.items() if count > 1]):
        return []
    detail = (
        f"More than one column of measurements is named {listed(repeated)}. "
        "Give each its own name, or pass number_repeats=true."
    )
    answer = Answer(label="They are different measurements: number them", set={"number_repeats": True})
    return [Question(code="repeated_column", column=repeated[0], detail=detail, answers=[answer])]


def _without_blank_rows(columns: list[pl.Series]) -> list[pl.Series]:
    blank = pl.repeat(True, len(columns[0]) if columns else 0, eager=True)
    for series in sorted(columns, key=lambda series: series.dtype == pl.String):
        blank &= is_blank(series)
        if len(blank) and not blank.any():
            return columns
    if blank.all():
        raise Unusable("no_rows", "The table is empty: it has no rows of data.")
    return [series.filter(~blank) for series in columns]


def _with_metadata(column: Column, position: int, name: UniqueName, cells: Cells) -> Column:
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


def _scan(name: str, series: pl.Series, missing_values: list[str]) -> ScannedColumn:
    if series.dtype != pl.String:
        values = series.to_numpy()
        if not np.isinf(values).any():
            return ScannedColumn(name, Spellings(series), Numerals(values))
        series = series.fill_nan(None).cast(pl.String)
    spellings = spellings_of(series)
    series = spellings.cells
    if missing_values or not _is_all_numbers(series):
        series = series.str.strip_chars()
        missing = series.str.to_lowercase().is_in([*MISSING, *(cell.strip().lower() for cell in missing_values)])
        series = series.set(missing.fill_null(False), None)
        if series.str.contains("\0", literal=True).any():
            raise Unusable("unreadable_file", f"Column {shown(name)} holds a NUL character, so it is not text.")
    return ScannedColumn(name, spellings, read_numerals(series), series)


def _is_all_numbers(text: pl.Series) -> bool:
    return bool(np.isfinite(text.cast(pl.Float64, strict=False).to_numpy()).sum() == text.count())


def _typed(column: ScannedColumn, values: NDArray[np.float64], missing_values: list[str]) -> Column:
    text = column.text
    if codes := [code for code in map(to_number, missing_values) if code is not None]:
        declared = np.isin(values, codes)
        values = np.where(declared, np.nan, values)
        text = None if text is None else text.set(pl.Series(declared), None)
    if text is None:
        return Numbers(column.name, values)
    may_be_ids = not column.numerals.marks and text.str.contains(IDENTIFIER.pattern).any()
    if may_be_ids and keeps_its_digits(column.name, text, values, column.spellings.counts):
        return labels_of(column.name, text, None, column.spellings.counts)
    n_words = int(np.isnan(values).sum()) - text.null_count()
    if n_words and (n_words == text.count() or not _are_none(text.filter(np.isnan(values)))):
        return labels_of(column.name, text, values, column.spellings.counts)
    return Numbers(column.name, values)


def _are_none(words: pl.Series) -> bool:
    return all(level_key(word) == "none" for word in words.drop_nulls().unique())
