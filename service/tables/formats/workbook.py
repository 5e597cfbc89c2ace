"""Excel and OpenDocument workbooks."""

import zipfile
from itertools import islice
from pathlib import Path
from typing import TypedDict

from service.errors import Unusable, listed, shown, suggestion
from service.questions import Answer, Question
from service.settings import Limits
from service.tables.formats.isolation import run_native
from service.tables.formats.signatures import unsupported
from service.tables.layout import SAMPLE_ROWS, find_layout
from service.tables.options import ReadAs, ReadOptions
from service.tables.rows import Row
from service.tables.series import Cells, series_of, text_of
from service.tables.sizes import check_shape, check_unpacked

WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class Sheet(TypedDict):
    first_line: int
    rows: list[list[object]]


def read_workbook(path: Path, options: ReadOptions, limits: Limits, questions: list[Question]) -> Cells:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
            if WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                raise unsupported("a zip archive or a document")
    found = run_native("sheets", limits, path=str(path), wanted=options.sheet)
    sheets: dict[str, Sheet] = found["sheets"]
    if options.sheet and not sheets:
        hint = suggestion(options.sheet, found["names"]) or f" It has {listed(found['names'])}."
        raise Unusable("unknown_sheet", f"The workbook has no sheet {shown(options.sheet)}.{hint}")
    for sheet in sheets.values():
        check_shape(0, len(sheet["rows"][0]) if sheet["rows"] else 0, limits)
    name = _sheet_with_data(sheets, questions)
    layout = find_layout(_sample(sheets[name], options.header_row or 1), options, questions)
    rows = sheets[name]["rows"][layout.after_line + 1 - sheets[name]["first_line"] :]
    check_shape(len(rows), len(layout.names), limits)
    columns = [series_of(values) for values in zip(*rows, strict=True)]
    read_as = ReadAs(format="workbook", sheet=name, header=layout.header, skipped_rows=layout.skipped_rows)
    return Cells(layout.names, columns, read_as, labels=dict(enumerate(layout.labels)))


def _sample(sheet: Sheet, from_line: int = 1) -> list[Row]:
    rows = (
        Row([text_of(cell).strip() for cell in cells], line, line)
        for line, cells in enumerate(sheet["rows"], sheet["first_line"])
        if line >= from_line and cells.count(None) < len(cells)
    )
    return list(islice((row for row in rows if row.n_filled), SAMPLE_ROWS))


def _sheet_with_data(sheets: dict[str, Sheet], questions: list[Question]) -> str:
    """The one sheet that has a table. Empty sheets, and notes in a single column, do not compete with it."""
    samples = {name: _sample(sheet) for name, sheet in sheets.items()}
    tables = [name for name, rows in samples.items() if sum(row.n_filled > 1 for row in rows) > 1]
    names = tables or [name for name, rows in samples.items() if rows]
    if len(names) > 1:
        detail = f"The sheets {listed(names)} all hold data. Name one with the option sheet."
        # The patients are likeliest on the longest sheet.
        heights = {name: sum(any(row) for row in sheets[name]["rows"]) for name in names}
        names.sort(key=lambda name: -heights[name])
        answers = [Answer(label=f"Read {shown(name)} ({heights[name]:,} rows)", set={"sheet": name}) for name in names]
        questions.append(Question(code="several_sheets", column=None, detail=detail, answers=answers))
    if not names:
        raise Unusable("empty_file", "The workbook, or the sheet that was named, is empty.")
    return names[0]
