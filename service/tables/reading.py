"""Read a file, whose format is told by its content, into a typed table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from polars.exceptions import PanicException

from service.errors import ServiceError, Unusable
from service.questions import Question, asking
from service.settings import Limits
from service.tables.columns import typed_table
from service.tables.formats.decoding import Text, decoded, undecodable
from service.tables.formats.delimited import read_delimited
from service.tables.formats.labelled import LabelledFormat, read_labelled
from service.tables.formats.parquet import read_parquet
from service.tables.formats.records import JSON_START, read_records
from service.tables.formats.signatures import FORMATS, kind_of, unsupported
from service.tables.formats.workbook import read_workbook
from service.tables.options import ReadAs, ReadOptions
from service.tables.series import Cells
from service.tables.sizes import check_lengths
from service.tables.table import Table

START = 4096
LABELLED: dict[str, LabelledFormat] = {
    "SPSS": "sav",
    "SPSS portable": "por",
    "Stata": "dta",
    "SAS transport": "xport",
    "SAS": "sas7bdat",
}


def read_table(path: Path, options: ReadOptions, limits: Limits, code_page: str | None = None) -> tuple[Table, ReadAs]:
    """Raises only `Unusable` or `TooLarge`, whatever the file holds.

    A step that meets a doubt adds a question and goes on with its first answer, so that all are asked at once.
    `code_page` is the encoding of text that is not Unicode, if the clinic has named one.
    """
    with path.open("rb") as file:
        kind = kind_of(file.read(START))
    questions: list[Question] = []
    try:
        with _refusing_damage(kind):
            cells = _read_cells(path, kind, options, limits, code_page, questions)
            check_lengths(cells.names, cells.columns)
            result = typed_table(cells, options, questions)
    except Unusable:
        # The fault may lie only in a first answer.
        if not questions:
            raise
    if questions:
        raise asking(questions)
    return result


@contextmanager
def _refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except ServiceError:
        raise
    except UnicodeError as error:
        raise undecodable() from error
    # The libraries have no common error for a damaged file.
    except (Exception, PanicException) as error:
        detail = f"This seems to be a {kind} file, but it is damaged or of another kind. Save it again as {FORMATS}."
        raise Unusable("unreadable_file", detail) from error


def _read_cells(
    path: Path, kind: str, options: ReadOptions, limits: Limits, code_page: str | None, questions: list[Question]
) -> Cells:
    if kind == "text":
        with TemporaryDirectory(dir=path.parent) as folder:
            text = decoded(path, options.encoding, code_page, Path(folder), questions)
            return _read_text(text, options, limits, Path(folder), questions)
    if kind == "workbook":
        return read_workbook(path, options, limits, questions)
    if kind == "Parquet":
        return read_parquet(path, limits)
    if kind in LABELLED:
        return read_labelled(path, LABELLED[kind], options, limits)
    raise unsupported(kind)


def _read_text(text: Text, options: ReadOptions, limits: Limits, scratch: Path, questions: list[Question]) -> Cells:
    with text.open() as file:
        start = file.read(START)
    if "\0" in start:
        raise undecodable()
    if JSON_START.match(start) and not options.delimiter:
        return read_records(text, limits)
    return read_delimited(text, options, limits, scratch, questions)
