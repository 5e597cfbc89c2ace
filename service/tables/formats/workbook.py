"""Excel and OpenDocument workbooks."""

import zipfile
from itertools import islice
from pathlib import Path
from typing import TypedDict

from service.errors import Unusable, listed, shown, suggestion
from service.settings import Limits
from service.tables.formats.isolation import run_native
from service.tables.layout import SAMPLE_ROWS, Row, find_layout
from service.tables.options import ReadAs, ReadOptions
from service.tables.series import Cells, series_of, text_of
from service.tables.sizes import check_shape, check_unpacked


class Sheet(TypedDict):
    first_line: int
    rows: list[list[object]]


def read_workbook(path: Path, options: ReadOptions, limits: Limits) -> Cells:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
    found = run_native("sheets", limits, path=str(path), wanted=options.sheet)
    sheets: dict[str, Sheet] = found["sheets"]
    if options.sheet and not sheets:
        hint = suggestion(options.sheet, found["names"]) or f" It has {listed(found['names'])}."
        raise Unusable("unknown_sheet", f"The workbook has no sheet {shown(options.sheet)}.{hint}")
    for sheet in sheets.values():
        check_shape(0, len(sheet["rows"][0]) if sheet["rows"] else 0, limits)
    samples = {name: _sample(sheet) for name, sheet in sheets.items()}
    name = _sheet_with_data(samples)
    layout = find_layout(samples[name], options.header)
    rows = sheets[name]["rows"][layout.after_line + 1 - sheets[name]["first_line"] :]
    check_shape(len(rows), len(layout.names), limits)
    columns = [series_of(values) for values in zip(*rows, strict=True)]
    read_as = ReadAs(format="workbook", sheet=name, header=layout.header, skipped_rows=layout.skipped_rows)
    return Cells(layout.names, columns, read_as)


def _sample(sheet: Sheet) -> list[Row]:
    rows = (
        Row([text_of(cell).strip() for cell in cells], line, line)
        for line, cells in enumerate(sheet["rows"], sheet["first_line"])
        if cells.count(None) < len(cells)
    )
    return list(islice((row for row in rows if row.n_filled), SAMPLE_ROWS))


def _sheet_with_data(samples: dict[str, list[Row]]) -> str:
    """The one sheet that has a table. Empty sheets, and notes in a single column, do not compete with it."""
    tables = [name for name, rows in samples.items() if sum(row.n_filled > 1 for row in rows) > 1]
    names = tables or [name for name, rows in samples.items() if rows]
    if len(names) > 1:
        raise Unusable("several_sheets", f"The sheets {listed(names)} all hold data. Name one with the option sheet.")
    if not names:
        raise Unusable("empty_file", "The workbook, or the sheet that was named, is empty.")
    return names[0]
