"""Names and numbers as a reader sees them."""

import unicodedata
from collections.abc import Sequence
from math import isfinite

import numpy as np

from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.spec.model import Model

ABSENT = "–"
DIRECTION_MARKS = frozenset({"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"})


def printable(text: object) -> str:
    """Control characters would break an SVG, and direction marks would reorder the figures beside a name."""
    return "".join(" " if _is_unprintable(letter) else letter for letter in str(text))


def short(text: object, most: int = 36) -> str:
    """Cut in the middle, since long names often differ only at their end. A wide letter counts twice."""
    whole = printable(text)
    kept = most * len(whole) // max(width(whole), 1)
    cut = whole if width(whole) <= most else f"{whole[: kept * 2 // 3]}…{whole[-(kept // 3) :]}"
    # Without these marks, a name written from the right would swap places with the figures beside it.
    return f"\u200e{cut}\u200e" if any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in cut) else cut


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def figure(value: float, digits: int = 3) -> str:
    """So many significant digits, but whole numbers in full."""
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}".replace("-", "−")
    whole = len(str(int(abs(value))))
    text = np.format_float_positional(value + 0.0, max(digits, whole), fractional=False, trim="-")
    return text.replace("-", "−")


def fixed(value: float | None, places: int = 2) -> str:
    if value is None:
        return ABSENT
    return figure(value) if abs(value) >= 1000 else f"{round(value, places) + 0.0:.{places}f}".replace("-", "−")


def ratio(value: float | None) -> str:
    if value is None:
        return ABSENT
    if not isfinite(value):
        return "∞"
    return fixed(value) if 0.1 <= value < 10 else figure(value, 2 if value < 1 else 3)


def percent(share: float | None) -> str:
    """Never rounded to 0% or 100%."""
    if share is None:
        return ABSENT
    share = round(share, 12)
    if 0 < share < 1e-4 or 0.9995 < share < 1:
        return "<0.01%" if share < 0.5 else ">99.9%"
    return f"{figure(100 * share, 3 if share > 0.99 else 2)}%"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else fixed(value, 3)


def joined(words: Sequence[str], most: int = 8) -> str:
    kept = [*words[: most - 1], f"{len(words) - most + 1} others"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(kept[:-1]), *kept[-1:]]))


def event_of(model: Model, happened: bool = True) -> str:
    return f"{short(model.outcome.column, 28)} = {short(model.outcome.labels[happened], 20)}"


def name_of(predictor: Input, most: int = 36) -> str:
    unit = f" ({short(predictor.unit, 16)})" if isinstance(predictor, Numeric) and predictor.unit else ""
    return short(predictor.name, most) + unit


def value_of(predictor: Input, coded: float, digits: int = 12, most: int = 22) -> str:
    return short(predictor.levels[int(coded)], most) if isinstance(predictor, Categorical) else figure(coded, digits)


def _is_unprintable(letter: str) -> bool:
    is_control = unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") or letter in "\ufffe\uffff"
    return is_control or unicodedata.bidirectional(letter) in DIRECTION_MARKS
