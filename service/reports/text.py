"""Text and numbers as a reader sees them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from math import isfinite

import numpy as np

ABSENT = "–"
LONGEST_NAME = 300
"""As long as a label may be. A level can be longer, and then loses its end."""
WORDS = re.compile(r"[^ _/-]+[ _/-]*|[ _/-]+")
DIRECTION_MARKS = frozenset({"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"})


def printable(text: object) -> str:
    """Control characters would break an SVG, and direction marks would reorder the figures beside a name."""
    return "".join(" " if _is_unprintable(letter) else letter for letter in str(text))


def isolated(text: object) -> str:
    """A name, marked so that one written from the right does not swap places with the figures beside it."""
    whole = printable(str(text)[:LONGEST_NAME]) + "…" * (len(str(text)) > LONGEST_NAME)
    is_from_the_right = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in whole)
    return f"\u200e{whole}\u200e" if is_from_the_right else whole


def wrapped(text: str, columns: float) -> str:
    """Broken into lines after a space, `_`, `-` or `/`. Only a word that is longer than a line is broken elsewhere."""
    lines = [""]
    for word in WORDS.findall(text):
        for piece in [word] if width(word.rstrip()) <= columns else word:
            if width(lines[-1] + piece.rstrip()) > columns:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def n_lines(text: str) -> int:
    return len(text.splitlines())


def width(text: str) -> float:
    """In ordinary letters. One of Chinese or Japanese counts twice, and a capital, an m or a w a quarter more."""
    return sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else 1.25 if letter.isupper() or letter in "mw" else 1
        for letter in text
    )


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
    """Two decimals near 1, and significant digits far from it."""
    if value is None:
        return ABSENT
    if not isfinite(value):
        return "∞"
    return fixed(value) if 0.1 <= value < 10 else figure(value, 2 if value < 1 else 3)


def percent(share: float | None, digits: int = 2) -> str:
    """To so many significant digits, and never rounded to 0% or 100%."""
    if share is None:
        return ABSENT
    share = round(share, 12)
    if 0 < share < 1e-4 or 0.9995 < share < 1:
        return "<0.01%" if share < 0.5 else ">99.9%"
    return f"{figure(100 * share, max(digits, 3) if share > 0.99 else digits)}%"


def exact_percent(share: float) -> str:
    """For a threshold or a tick, which is a round number already."""
    return f"{figure(round(100 * share, 9), 6)}%"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else fixed(value, 3)


def joined(words: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c", or "a, b and 7 others" past `most`."""
    kept = [*words[: most - 1], f"{len(words) - most + 1} others"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(kept[:-1]), *kept[-1:]]))


def sentences(candidates: Mapping[str, object]) -> str:
    """The keys whose values are true, one after the other."""
    return " ".join(sentence for sentence, applies in candidates.items() if applies)


def _is_unprintable(letter: str) -> bool:
    is_control = unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") or letter in "\ufffe\uffff"
    return is_control or unicodedata.bidirectional(letter) in DIRECTION_MARKS
