"""Questions about text: ticks and blanks, two spellings of one level, and text among numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.outcomes import values_of
from service.modeling.data.questions.codes import missing_levels
from service.modeling.data.questions.review import Review, TrainingReview, answer, as_is
from service.modeling.data.screening import cell
from service.modeling.design.inputs import BLANK
from service.modeling.spec.outcome import OPPOSITES
from service.modeling.spec.recipe import LARGEST, Label
from service.questions import Answer, Question
from service.stats.arrays import Bools
from service.tables.cells import NUMBER, level_key, to_number
from service.tables.table import Column, Labels, Numbers

TICKS = frozenset({"x", "✓", "✔", "☑", "+", "checked", "present", "positive", *OPPOSITES})
SYNONYMS = (
    ("male", "m", "man", "männlich"),
    ("female", "f", "woman", "fem", "weiblich"),
    ("yes", "y", "true", "ja", "1"),
    ("no", "n", "false", "nein", "0"),
    ("positive", "pos", "+"),
    ("negative", "neg"),
    ("left", "l", "lt"),
    ("right", "r", "rt"),
)
MEANINGS = {spelling: group[0] for group in SYNONYMS for spelling in group}
PUNCTUATION = re.compile(r"(?<=\w)[-_ ./]+(?=\w)|(?<=\w)\.$")
MOST_LEVELS = 50
BOUND = re.compile(rf"([<≤>≥])=? ?({NUMBER.pattern})")
WITH_UNIT = re.compile(rf"({NUMBER.pattern}) ?([^\W\d_][\w/]{{0,9}})")
NOTE = re.compile(r".{21,}|(\S+ ){3}.*|.*[0-9]{5}.*", re.DOTALL)
MOST_WORDS = 10


def ticks(review: Review) -> Iterator[Question]:
    for name, column in review.doubtful.items():
        is_constant = column.range[0] == column.range[1] if isinstance(column, Numbers) else len(column.levels) == 1
        if not is_constant or not (n_blank := int(column.missing.sum())):
            continue
        (value,) = values_of(column)
        key, n_filled = level_key(value), len(column) - n_blank
        is_word = isinstance(value, str) and not NOTE.fullmatch(value) and n_filled >= 5 and n_blank > len(column) / 10
        if (key in TICKS or is_word) and BLANK not in review.options.recode.get(name, {}):
            words: dict[str, Label] = {BLANK: "no"} if key == "yes" else {str(value): 1, BLANK: 0}
            yield Question(
                code="ticks_and_blanks",
                column=name,
                detail=f"{shown(name)} holds {shown(value)} in {n_filled} rows, and is empty in the other {n_blank}.",
                answers=[
                    answer("An empty cell means no", recode={name: words}),
                    *(review.leaving_out(name) or [as_is("An empty cell means unknown", name)]),
                ],
            )


def two_spellings(review: TrainingReview) -> Iterator[Question]:
    for name, column in review.doubtful.items():
        if isinstance(column, Labels) and column.type == "text" and (merges := respellings(column)):
            pairs = "; ".join(f"{shown(old)} beside {shown(new)}" for old, new in merges.items())
            yield Question(
                code="two_spellings",
                column=name,
                detail=f"{shown(name)} holds {pairs}. They would be fitted as different categories.",
                answers=[answer("They are the same", recode={name: merges}), as_is("They are different", name)],
            )


def respellings(column: Labels) -> dict[str, Label | None]:
    """Each level that seems to be another spelling of a commoner one, with that one."""
    if len(column.levels) > MOST_LEVELS:
        return {}
    keys = [level_key(level) for level in column.levels]
    alike = defaultdict[str, list[int]](list)
    for place, key in enumerate(keys):
        alike[_meaning(key, keys)].append(place)
    groups = [places for places in alike.values() if len(places) > 1]
    counts = np.bincount(column.codes + 1, minlength=len(keys) + 1)[1:] if groups else np.zeros(0)
    merges: dict[str, Label | None] = {}
    for places in groups:
        commonest = max(places, key=lambda place: counts[place])
        merges |= {column.levels[place]: column.levels[commonest] for place in places if place != commonest}
    return merges


def stray_text(review: Review) -> Iterator[Question]:
    """Text such as `<0.5`, or an absurd number, in a column of measurements. It cannot be taken as it is."""
    for name, column in review.measurements.items():
        if isinstance(column, Numbers):
            if max(map(abs, column.range)) > LARGEST:
                absurd = np.abs(column.values) > LARGEST
                yield _about_strays(review, column, absurd, list(map(repr, np.unique(column.values[absurd]).tolist())))
        elif column.type == "mixed":
            strays = [level for level in column.levels if to_number(level) is None]
            is_stray = np.array([*(to_number(level) is None for level in column.levels), False])
            if strays and not (name in review.own.trees and name in review.own.source.names):
                yield _about_strays(review, column, is_stray[column.codes], strays)


def _meaning(key: str, keys: list[str]) -> str:
    """Equal for the spellings of one level: usual synonyms, an initial, or other punctuation between words."""
    if not any(map(str.isdigit, key)):
        key = PUNCTUATION.sub("", key)
    words = [other for other in keys if len(other) > 3 and other.isalpha() and other.startswith(key)]
    n_letters = sum(len(other) == 1 for other in keys)
    is_roman = set(keys) >= {"i", "ii"}
    if len(key) == 1 and key.isalpha() and len(words) == 1 and n_letters <= len(keys) / 2 + 1 and not is_roman:
        key = words[0]
    if key in MEANINGS and (not key.isdigit() or set(keys) <= MEANINGS.keys()):
        return MEANINGS[key]
    return key


def _about_strays(review: Review, column: Column, in_rows: Bools, strays: list[str]) -> Question:
    name, first, readings = column.name, int(in_rows.argmax()), _readings(strays)
    unread = [stray for stray in strays if readings[stray] is None]
    may_be_notes = len(unread) > MOST_WORDS or (isinstance(column, Labels) and any(map(NOTE.fullmatch, unread)))
    code = "not_a_number" if isinstance(review, TrainingReview) else "bad_rows"
    detail = (
        f"The column {shown(name)} holds measurements, but row {review.row(first)} has "
        f"{'text' if may_be_notes else shown(cell(column, first))}. Replace it with `recode`"
    )
    answers: list[Answer] = []
    if not may_be_notes:
        if len(unread) < len(strays):
            read = [f"{shown(old)} as {new:g}" for old, new in readings.items() if new is not None]
            label = f"Read {', '.join(read[:3])}{' and so on' * (len(read) > 3)}"
            answers.append(answer(label + ", and other text as missing" * bool(unread), recode={name: readings}))
        answers.append(answer(f"{listed(strays, 3)} means missing", recode={name: dict.fromkeys(strays)}))
    if isinstance(review, TrainingReview):
        detail += ", or name the column in `categorical` or leave it out of `predictors`"
        if isinstance(column, Labels) and len(column.levels) <= MOST_WORDS and not may_be_notes:
            are_gaps = set(strays) <= set(missing_levels(column, words_too=True))
            place = len(answers) if are_gaps else 0
            answers.insert(place, answer("Its values are categories", categorical=[name]))
    if not (answers := answers + review.leaving_out(name)):
        raise Unusable(code, f"{detail}.")
    return Question(code=code, column=name, detail=f"{detail}.", answers=answers)


def _readings(strays: list[str]) -> dict[str, float | None]:
    """A value below a limit is half of it, and one above is the limit. A unit, if there is only one, is dropped."""
    units = {found[5].casefold() for stray in strays if (found := WITH_UNIT.fullmatch(stray))}
    readings = dict[str, float | None].fromkeys(strays)
    for stray in strays:
        if bound := BOUND.fullmatch(stray):
            readings[stray] = float(bound[2]) / (2 if bound[1] in "<≤" and float(bound[2]) > 0 else 1)
        elif len(units) == 1 and to_number(stray) is None and (quantity := WITH_UNIT.fullmatch(stray)):
            readings[stray] = float(quantity[1])
    return {stray: number if abs(number or 0) <= LARGEST else None for stray, number in readings.items()}
