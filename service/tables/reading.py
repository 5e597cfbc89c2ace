"""Read a file, whose format is told by its content, into a typed table."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from polars.exceptions import PanicException

from service.errors import ServiceError, Unusable
from service.settings import Limits
from service.tables.columns import typed_table
from service.tables.formats.decoding import decoded, undecodable
from service.tables.formats.delimited import read_delimited
from service.tables.formats.labelled import read_labelled
from service.tables.formats.parquet import read_parquet
from service.tables.formats.records import JSON_START, read_records
from service.tables.formats.workbook import read_workbook
from service.tables.options import ReadAs, ReadOptions
from service.tables.series import Cells
from service.tables.table import Table

START = 4096
SIGNATURES = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "Parquet": rb"PAR1.*\0",
    "compressed": rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a",
    "PDF": rb"%PDF-",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
}
FORMATS = "CSV or other delimited text, xlsx, xls, ods, SPSS, Stata, Parquet or JSON records"


def read_table(path: Path, options: ReadOptions, limits: Limits) -> tuple[Table, ReadAs]:
    """Raises only `Unusable` or `TooLarge`, whatever the file holds."""
    with path.open("rb") as file:
        start = file.read(START)
    kind = next((kind for kind, pattern in SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), "text")
    try:
        return typed_table(_read_cells(path, kind, options, limits), options)
    except ServiceError:
        raise
    except UnicodeError as error:
        raise undecodable() from error
    # The libraries have no common error for a damaged file.
    except (Exception, PanicException) as error:
        detail = f"This seems to be a {kind} file, but it is damaged or of another kind. Save it again as {FORMATS}."
        raise Unusable("unreadable_file", detail) from error


def _read_cells(path: Path, kind: str, options: ReadOptions, limits: Limits) -> Cells:
    match kind:
        case "workbook":
            return read_workbook(path, options, limits)
        case "SPSS":
            return read_labelled(path, "spss", options, limits)
        case "Stata":
            return read_labelled(path, "stata", options, limits)
        case "Parquet":
            return read_parquet(path, limits)
        case "text":
            return _read_text(path, options, limits)
    raise Unusable("unsupported_format", f"{kind} files are not read. Send the table itself, as {FORMATS}.")


def _read_text(path: Path, options: ReadOptions, limits: Limits) -> Cells:
    with TemporaryDirectory(dir=path.parent) as folder:
        text = decoded(path, options, Path(folder))
        with text.open() as file:
            start = file.read(START)
        if "\0" in start:
            raise undecodable()
        if JSON_START.match(start) and not options.delimiter:
            return read_records(text, limits)
        return read_delimited(text, options, limits, Path(folder))
