"""Read a file, whose format is told by its content, into a typed table."""

from pathlib import Path
from tempfile import TemporaryDirectory

from polars.exceptions import PanicException

from service.errors import ServiceError, Unusable
from service.settings import Limits
from service.tables.columns import typed_table
from service.tables.formats.decoding import decoded, undecodable
from service.tables.formats.delimited import read_delimited
from service.tables.formats.labelled import LabelledFormat, read_labelled
from service.tables.formats.parquet import read_parquet
from service.tables.formats.records import JSON_START, read_records
from service.tables.formats.signatures import kind_of
from service.tables.formats.workbook import read_workbook
from service.tables.options import ReadAs, ReadOptions
from service.tables.series import Cells
from service.tables.table import Table

START = 4096
FORMATS = "CSV or other delimited text, xlsx, xls, ods, SPSS, Stata, SAS, Parquet or JSON records"
LABELLED: dict[str, LabelledFormat] = {
    "SPSS": "sav",
    "SPSS portable": "por",
    "Stata": "dta",
    "SAS transport": "xport",
    "SAS": "sas7bdat",
}


def read_table(path: Path, options: ReadOptions, limits: Limits) -> tuple[Table, ReadAs]:
    """Raises only `Unusable` or `TooLarge`, whatever the file holds."""
    with path.open("rb") as file:
        start = file.read(START)
    kind = kind_of(start)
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
        case _ if kind in LABELLED:
            return read_labelled(path, LABELLED[kind], options, limits)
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
