"""The one coercion: what a cell means, whether it came in a file or in a call to predict."""

import math
import re
import unicodedata

from service.tables.table import number_text

# The last six are how German Excel, SPSS, R, MATLAB and database dumps write a gap.
MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", ".", "#nv", "#null!", "<na>", "<undefined>", "<missing>", "\\n"}
)
# Digits that a float would not give back.
IDENTIFIER = re.compile("^(0[0-9]+|[0-9]{16,})$")
NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
# Narrower than a number, as `007` and `07` are different ids, and so are `0e12` and `0e34`.
CODE = re.compile(r"[+-]?(0|[1-9][0-9]{0,14})\.[0-9]*|\+[0-9]|-0")
# East Asian keyboards type digits and Latin letters at full width.
NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def to_number(cell: object) -> float | None:
    """The finite number that a JSON value or a text stands for, if any. `42%` is 42."""
    text = _narrow(cell).strip().removesuffix("%").rstrip()
    if not NUMBER.fullmatch(text):
        return None
    number = float(text)
    return number if math.isfinite(number) else None


def level_key(cell: object) -> str:
    """Equal for every spelling of one level: `Yes` and ` YES`; `2`, `2.0`, `"2"` and `2%`."""
    text = " ".join(unicodedata.normalize("NFC", _narrow(cell)).casefold().split())
    if text.endswith("%") and (number := to_number(text)) is not None:
        return number_text(number)
    return number_text(float(text)) if CODE.fullmatch(text) else text


def is_missing(cell: object) -> bool:
    return cell is None or str(cell).strip().casefold() in MISSING


def _narrow(cell: object) -> str:
    text = str(cell)
    return text if text.isascii() else text.translate(NARROW)
