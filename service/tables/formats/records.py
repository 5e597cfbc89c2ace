"""JSON records, as one array or one to a line."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from service.errors import Unusable, listed, shown
from service.settings import Limits
from service.tables.formats.decoding import Text
from service.tables.options import ReadAs
from service.tables.series import Cells, series_of
from service.tables.sizes import check_shape

# Narrower than a bracket, which may also open a column's name.
JSON_START = re.compile(r'\s*(\[\s*[]{\["]|\{\s*["}])')
BETWEEN = re.compile(r"[\s,]*")


def read_records(text: Text, limits: Limits) -> Cells:
    with text.open() as file:
        document = file.read().strip()
    read_as = ReadAs(format="json" if document.startswith("[") else "json_lines", encoding=text.encoding)
    # A long file is refused before it is parsed. One of the objects may be an envelope.
    check_shape(document.count('{"') - 1, 1, limits)
    columns: dict[str, list[object]] = {}
    try:
        for n_above, record in enumerate(_records(document, read_as)):
            if not isinstance(record, dict):
                raise _not_flat(f"Record {n_above + 1} is not an object")
            if tuple(record) != tuple(columns):
                check_shape(n_above + 1, len(columns.keys() | record.keys()), limits)
                columns |= {name: [None] * n_above for name in record if name not in columns}
            check_shape(n_above + 1, len(columns), limits)
            for name, values in columns.items():
                values.append(record.get(name))
    except json.JSONDecodeError as error:
        detail = f"The JSON is broken at line {error.lineno}, column {error.colno}: {error.msg}."
        raise Unusable("unreadable_file", detail) from error
    for name, values in columns.items():
        if {list, dict} & set(map(type, values)):
            raise _not_flat(f"The key {shown(name)} holds a list or an object")
    return Cells(list(columns), [series_of(values) for values in columns.values()], read_as)


def _records(document: str, read_as: ReadAs) -> Iterator[object]:
    """One record at a time, so that a limit is met before the rest is parsed."""
    decode = json.JSONDecoder(object_pairs_hook=_object).raw_decode
    in_array = read_as["format"] == "json"
    if in_array and not document.endswith("]"):
        raise json.JSONDecodeError("the array is not closed", document, len(document))
    position, end = int(in_array), len(document) - in_array
    while (position := BETWEEN.match(document, position).end()) < end:  # type: ignore[union-attr]
        start = position
        record, position = decode(document, position)
        lists = [value for value in record.values() if isinstance(value, list)] if (start, position) == (0, end) else []
        if len(lists) == 1:
            # An envelope, such as {"patients": [...]}.
            read_as["format"] = "json"
            yield from lists[0]
        else:
            yield record


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        raise Unusable("repeated_column", f"A record has the key {listed(repeated)} twice. Give each its own name.")
    return record


def _not_flat(cause: str) -> Unusable:
    return Unusable("not_a_table", f'{cause}. Send one flat object per patient, as in [{{"age": 61, "sex": "f"}}].')
