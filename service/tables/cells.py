"""The one coercion: what a cell means, whether it came in a file or in a call to predict."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from service.tables.table import Column, Labels, Numbers, number_text

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "."})
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def to_number(cell: object) -> float | None:
    """The finite number that a JSON value or a text stands for, if any."""
    text = str(cell).strip()
    if not NUMBER.fullmatch(text):
        return None
    number = float(text)
    return number if math.isfinite(number) else None


def level_key(cell: object) -> str:
    """Equal for every spelling of one level: `Yes` and ` YES`; `2`, `2.0` and `"2"`."""
    number = to_number(cell)
    if number is not None and abs(number) < 2**53:
        return number_text(number)
    return " ".join(unicodedata.normalize("NFC", str(cell)).casefold().split())


def is_missing(cell: object) -> bool:
    return cell is None or str(cell).strip().casefold() in MISSING


def typed_column(name: str, codes: NDArray[np.int32], cells: Sequence[str]) -> Column:
    """Type a column given as an index (-1 for missing) into `cells`, whose numbers have decimal points."""
    numbers = [to_number(cell) for cell in cells]
    words = [cell for cell, number in zip(cells, numbers, strict=True) if number is None and not is_missing(cell)]
    if not words:
        return Numbers(name, np.array([*numbers, None], dtype=float)[codes])
    spelling: dict[str, str] = {}
    for cell in cells:
        if not is_missing(cell):
            spelling.setdefault(level_key(cell), cell.strip())
    index = {key: code for code, key in enumerate(spelling)}
    merged = np.array([*(index.get(level_key(cell), -1) for cell in cells), -1], dtype=np.int32)
    mixed = sum(number is not None for number in numbers) > len(words)
    return Labels(name, merged[codes], list(spelling.values()), "mixed" if mixed else "text")
