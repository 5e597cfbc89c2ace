"""A script that runs the native readers of workbooks, SPSS, Stata and SAS, and prints what they find as JSON.

It is a process of its own, with capped memory, as they abort or crash on some files: two distant cells make calamine
allocate all that lies between. It imports next to nothing of the service, so that it starts in a few milliseconds.
"""

import gc
import sys
from typing import Any

import orjson

from service.tables.formats.percent_cells import percent_cells


def sheets(path: str, wanted: str | None) -> dict[str, Any]:
    """Every sheet's name, and the rows of the wanted one or of all."""
    from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum

    # Opened as a stream, the file is told by its content and not by its name.
    with open(path, "rb") as file:  # noqa: PTH123
        workbook = CalamineWorkbook.from_filelike(file)
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None and wanted not in names:
        wanted = {str(position): name for position, name in enumerate(names, 1)}.get(wanted, "")
    found = {}
    for name in names:
        if wanted in (None, name):
            try:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
                merged = sheet.merged_cell_ranges
            except MergedCellsNotSupported:
                sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
            rows = sheet.to_python(empty_as_none=True)
            top, left = sheet.start or (0, 0)
            for line, column in percent_cells(path, name):
                if 0 <= line - top < len(rows) and 0 <= column - left < sheet.width:
                    rows[line - top][column - left] = _as_percent(rows[line - top][column - left])
            # A cell merged downwards holds for each of its rows, though only the first stores it.
            for (first, column), (last, _) in merged:
                if first >= top and 0 <= column - left < sheet.width:
                    for row in rows[first - top + 1 : last - top + 1]:
                        row[column - left] = rows[first - top][column - left]
            found[name] = {"first_line": top + 1, "rows": rows}
    return {"names": names, "sheets": found}


def _as_percent(cell: Any) -> Any:
    """A sheet stores 29% as 0.29. Excel's 15 digits round off the error of the product, 28.999999999999996."""
    return float(f"{cell * 100:.15g}") if type(cell) in (int, float) else cell


def labelled(
    path: str, format: str, encoding: str | None, max_rows: int, max_columns: int, max_cells: int
) -> dict[str, Any]:
    """The shape and, if that is within bounds, the columns and value labels. Declared missing codes become null."""
    import pyreadstat

    # A portable file has a character set of its own.
    settings: dict[str, Any] = {"output_format": "dict"}
    if format != "por":
        settings["encoding"] = encoding
    read = getattr(pyreadstat, f"read_{format}")
    _, about = read(path, metadataonly=True, **settings)
    n_rows, n_columns = about.number_rows or 0, about.number_columns or 1
    most = min(max_rows, max_cells // n_columns)
    if n_rows > most or n_columns > max_columns:
        return {"shape": [n_rows, n_columns]}
    values, about = read(path, row_limit=most + 1, **settings)
    columns = [
        {
            "name": name,
            "type": about.readstat_variable_types[name],
            "label": about.column_names_to_labels.get(name),
            "value_labels": list(about.variable_value_labels.get(name, {}).items()),
            "values": values[name],
        }
        for name in values
    ]
    return {"shape": [len(columns[0]["values"]), n_columns], "columns": columns}


def _cell(value: Any) -> Any:
    """What JSON has no form for: an array of objects, or a duration."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def main() -> None:
    gc.disable()  # Nothing made here is garbage.
    request = orjson.loads(sys.stdin.buffer.read())
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (request["memory"], request["memory"]))
        # A core dump would hold patients' values.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    reader = sheets if request["reader"] == "sheets" else labelled
    sys.stdout.buffer.write(orjson.dumps(reader(**request["arguments"]), default=_cell))


if __name__ == "__main__":
    main()
