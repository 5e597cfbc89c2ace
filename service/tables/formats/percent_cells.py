"""Which cells of a sheet are shown as percents. calamine reads the values, but not their formats."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile, is_zipfile

Position = tuple[int, int]

# `0%` and `0.00%`, in ECMA-376 part 1, 18.8.30.
BUILT_IN_PERCENT_FORMATS = {"9", "10"}
# A percent sign that is quoted, escaped or in brackets is only text, and does not multiply the value.
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')
RELATIONSHIP_ID = re.compile(r"\{.*relationships\}id")
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def percent_cells(path: str, sheet: str) -> Iterator[Position]:
    """Each cell's row and column, from 0. The binary xlsb format has no reader of formats, and gives none."""
    if not is_zipfile(path):
        yield from _in_xls(path, sheet)
        return
    with ZipFile(path) as archive:
        if "xl/styles.xml" in archive.namelist():
            yield from _in_xlsx(archive, sheet)
        elif "content.xml" in archive.namelist():
            yield from _in_ods(archive, sheet)


def _is_percent(number_format: str) -> bool:
    return "%" in LITERAL.sub("", number_format)


def _in_xlsx(archive: ZipFile, sheet: str) -> Iterator[Position]:
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = BUILT_IN_PERCENT_FORMATS | {
        each.attrib["numFmtId"] for each in styles.iterfind("{*}numFmts/*") if _is_percent(each.get("formatCode", ""))
    }
    percent_styles = {
        str(number) for number, style in enumerate(styles.iterfind("{*}cellXfs/*")) if style.get("numFmtId") in formats
    }
    if not percent_styles:
        return
    row = -1
    for _, element in iterparse(archive.open(_part_of_sheet(archive, sheet))):
        if element.tag.endswith("}row"):
            # A row or cell that gives no place follows the one before it.
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                column = _column_of(cell.attrib["r"]) if "r" in cell.attrib else column + 1
                if cell.get("s", "0") in percent_styles:
                    yield row, column
            element.clear()


def _part_of_sheet(archive: ZipFile, sheet: str) -> str:
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    entry = next(each for each in sheets if each.get("name") == sheet)
    wanted = next(value for key, value in entry.items() if RELATIONSHIP_ID.fullmatch(key))
    parts = {each.get("Id"): each.attrib["Target"] for each in fromstring(archive.read("xl/_rels/workbook.xml.rels"))}
    return posixpath.normpath(posixpath.join("/xl", parts[wanted])).lstrip("/")


def _column_of(reference: str) -> int:
    """`A7` is in column 0, and `AA7` in column 26."""
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _in_ods(archive: ZipFile, sheet: str) -> Iterator[Position]:
    row, is_wanted = 0, False
    for event, element in iterparse(archive.open("content.xml"), events=("start", "end")):
        if (event, element.tag) == ("start", f"{TABLE}table"):
            row, is_wanted = 0, element.get(f"{TABLE}name") == sheet
        elif (event, element.tag) == ("end", f"{TABLE}table-row"):
            n_rows = int(element.get(f"{TABLE}number-rows-repeated", 1))
            for column in _percent_columns(element) if is_wanted else ():
                yield from ((each, column) for each in range(row, row + n_rows))
            row += n_rows
            element.clear()


def _percent_columns(row: Element) -> Iterator[int]:
    column = 0
    for cell in row:
        n_columns = int(cell.get(f"{TABLE}number-columns-repeated", 1))
        if cell.get(VALUE_TYPE) == "percentage":
            yield from range(column, column + n_columns)
        column += n_columns


def _in_xls(path: str, sheet: str) -> Iterator[Position]:
    import xlrd

    # xlrd would print its remarks into the reader's answer.
    with Path(os.devnull).open("w") as nowhere:
        book = xlrd.open_workbook(
            path, logfile=nowhere, formatting_info=True, on_demand=True, ignore_workbook_corruption=True
        )
        formats = {key for key, each in book.format_map.items() if _is_percent(each.format_str or "")}
        percent_styles = {style.xf_index for style in book.xf_list if style.format_key in formats}
        if percent_styles:
            cells = book.sheet_by_name(sheet)
            for row in range(cells.nrows):
                yield from ((row, at) for at in range(cells.ncols) if cells.cell_xf_index(row, at) in percent_styles)
