"""Write columns as CSV."""

import csv
import io
from collections.abc import Sequence

from service.tables.cells import to_number


def to_csv(columns: dict[str, Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([map(_inert, columns), *zip(*(map(_inert, c) for c in columns.values()), strict=True)])
    return text.getvalue().encode()


def _inert(cell: object) -> object:
    formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and to_number(cell) is None
    return f"'{cell}" if formula else cell
