"""Delimited and aligned text, read row by row unless `bulk` can prove a faster reading whole."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import polars as pl

from service.errors import Unusable
from service.questions import Question
from service.settings import Limits
from service.tables.formats.bulk import read_bulk
from service.tables.formats.decoding import Text
from service.tables.formats.dialect import WHITESPACE, sample_rows, split_rows
from service.tables.layout import Layout, filled_width, find_layout, usual_length
from service.tables.options import ReadAs, ReadOptions
from service.tables.rows import Row
from service.tables.series import Cells
from service.tables.sizes import LONGEST_TEXT, check_shape

HEAD_CHARACTERS = 2**18
HEAD_LINES = 10


def read_delimited(text: Text, options: ReadOptions, limits: Limits, scratch: Path, questions: list[Question]) -> Cells:
    with text.open() as file:
        head = _head(_lines(file), HEAD_LINES + (options.header_row or 0) + (options.skip_rows or 0))
    delimiter, rows = sample_rows(head, options)
    layout = find_layout(rows, options, questions)
    check_shape(0, filled_width(layout.names), limits)
    read_as = ReadAs(
        format="aligned" if delimiter == WHITESPACE else "delimited",
        encoding=text.encoding,
        delimiter=delimiter,
        header=layout.header,
        skipped_rows=layout.skipped_rows,
    )
    if cells := read_bulk(text.path, head, layout, read_as, options, limits):
        return replace(cells, labels=dict(enumerate(layout.labels)))

    names = _with_row_labels(layout, head)
    even = scratch / "even"
    with text.open() as file, even.open("w", encoding="utf-8", newline="") as copy:
        rows_below = split_rows(_lines(file), delimiter, layout.after_line)
        writer = csv.writer(copy)
        # Stands in for the header, lest Polars take the first cell for a BOM or a sign of compression.
        writer.writerow(range(min(len(names), limits.max_columns)))
        writer.writerows(_evened(rows_below, names, layout, delimiter, limits))
    columns = pl.read_csv(even, infer_schema=False, glob=False).get_columns()
    return Cells(names[: limits.max_columns], columns, read_as, labels=dict(enumerate(layout.labels)))


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_TEXT):
        if len(line) == LONGEST_TEXT:
            raise Unusable("line_too_long", f"A line has over {LONGEST_TEXT:,} characters, so this is not a table.")
        yield line


def _head(lines: Iterable[str], fewest_lines: int) -> list[str]:
    """The first lines. They go on to the end of a long quoted cell."""
    head, size, n_quotes = [], 0, 0
    for line in lines:
        head.append(line)
        size += len(line)
        n_quotes += line.count('"')
        in_cell = n_quotes % 2 and size < LONGEST_TEXT
        if size > HEAD_CHARACTERS and len(head) >= fewest_lines and not in_cell:
            break
    return head


def _with_row_labels(layout: Layout, head: list[str]) -> list[str]:
    """R's `write.table` leaves the row labels out of the header. They count from 1, or are quoted and all differ."""
    rows, labels = layout.data, [row.cells[0] for row in layout.data]
    one_more = len(rows) > 2 and all(len(row.cells) == len(layout.names) + 1 and row.cells[-1] for row in rows)
    counted = labels == [str(number + 1) for number in range(len(rows))]
    quoted = len(set(labels)) == len(rows) and all(head[row.line - 1].startswith('"') for row in rows)
    return ["", *layout.names] if one_more and (counted or quoted) else layout.names


def _evened(
    rows: Iterable[Row], names: list[str], layout: Layout, delimiter: str, limits: Limits
) -> Iterator[list[str]]:
    """Rows of one length. They may differ only by blank cells that the header or most rows also end with."""
    named, width = filled_width(names), min(len(names), limits.max_columns)
    lengths = {named, len(names), max(named, usual_length(layout.data) if layout.data else 0)}
    for count, row in enumerate(rows, 1):
        cells = row.cells
        if len(cells) not in lengths or any(cells[len(names) :]):
            raise Unusable(
                "ragged_row",
                f"Row {count} (line {row.line}) has {len(cells)} cells where the table has {len(names)} columns, "
                f"when split at {delimiter!r}. Mend or remove that line, quote cells that hold the delimiter, or pass "
                "another delimiter.",
            )
        if len(cells) != width:
            check_shape(count, filled_width(cells), limits)
            cells = cells[:width] + [""] * (width - len(cells))
        check_shape(count, width, limits)
        yield cells
