"""SPSS, Stata and SAS files, whose columns and codes may have labels."""

import struct
from pathlib import Path
from typing import Literal

import polars as pl

from service.settings import Limits
from service.tables.cells import NUMBER, to_number
from service.tables.formats.isolation import run_native
from service.tables.naming import tidy
from service.tables.options import Format, ReadAs, ReadOptions
from service.tables.series import Cells, ValueLabels, from_single_precision, series_of, text_of
from service.tables.sizes import BYTES_PER_CELL, check_shape

LabelledFormat = Literal["sav", "por", "dta", "xport", "sas7bdat"]
PROGRAMS: dict[LabelledFormat, Format] = {
    "sav": "spss",
    "por": "spss",
    "dta": "stata",
    "xport": "sas",
    "sas7bdat": "sas",
}
# A longer list is a register of names or diagnoses, whose codes nobody types.
MOST_VALUE_LABELS = 1000
SAV_HEADER_BYTES = 176


def read_labelled(path: Path, format: LabelledFormat, options: ReadOptions, limits: Limits) -> Cells:
    found = run_native(
        "labelled",
        limits,
        path=str(path),
        format=format,
        encoding=options.encoding,
        max_rows=limits.max_rows,
        max_columns=limits.max_columns,
        max_cells=limits.max_unpacked_bytes // BYTES_PER_CELL,
    )
    n_rows, n_columns = found["shape"]
    check_shape(n_rows, n_columns, limits)
    declared = {*options.missing_values, *map(to_number, options.missing_values)}
    columns, value_labels = [], {}
    for position, column in enumerate(found["columns"]):
        values = column["values"]
        labels = {code: tidy(label) for code, label in column["value_labels"] if tidy(label)}
        replace_codes = bool(labels) and _is_category(set(values) - declared - {None, ""}, labels)
        series = series_of([labels.get(value, value) for value in values] if replace_codes else values)
        if column["type"] == "float" and series.dtype == pl.Float64:
            series = from_single_precision(series)
        columns.append(series)
        if 0 < len(labels) <= MOST_VALUE_LABELS:
            by_code = {text_of(code): label for code, label in labels.items()}
            value_labels[position] = ValueLabels(by_code, replace_codes)
    numeric = [column["name"] for column in found["columns"] if column["type"] != "string"]
    weight = _sav_weight(path) if format == "sav" else None
    return Cells(
        [column["name"] for column in found["columns"]],
        columns,
        ReadAs(format=PROGRAMS[format]),
        labels={position: column["label"] or "" for position, column in enumerate(found["columns"])},
        value_labels=value_labels,
        weight_column=None if weight is None else tidy(numeric[weight]),
    )


def _is_category(codes: set[object], labels: dict[object, str]) -> bool:
    """Whether most of the codes that occur have a word for a label. A scale labelled only at its ends does not."""
    used = [labels[code] for code in codes & labels.keys()]
    words = [label for label in used if not NUMBER.fullmatch(label)]
    is_scale = len(used) == 2 < len(codes)
    return not is_scale and 2 * len(words) > len(codes)


def _sav_weight(path: Path) -> int | None:
    """Which of an SPSS file's numeric variables is its weight, counted from 0. pyreadstat does not say.

    The header gives the number of the weight's variable record, and a long string takes several records. See "System
    File Format" in the GNU PSPP developers' guide.
    """
    with path.open("rb") as file:
        header = file.read(SAV_HEADER_BYTES)
        order = "<" if header[64] else ">"  # The layout code, 2 or 3, shows the byte order.
        (weight_record,) = struct.unpack_from(f"{order}i", header, 76)
        is_numeric = []
        for _ in range(weight_record):
            record_type, string_width, has_label, n_missing = struct.unpack(f"{order}4i16x", file.read(32))
            if record_type != 2:
                return None
            is_numeric.append(string_width == 0)
            (label_bytes,) = struct.unpack(f"{order}I", file.read(4)) if has_label else (0,)
            padding = -label_bytes % 4
            file.seek(label_bytes + padding + 8 * abs(n_missing), 1)
    return sum(is_numeric) - 1 if is_numeric and is_numeric[-1] else None
