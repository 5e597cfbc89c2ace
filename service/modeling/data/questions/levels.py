"""Questions about text: ticks and blanks, two spellings of one level, and text among numbers."""

import re
import unicodedata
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

TICKS = frozenset({"x", "v", "j", "✓", "✔", "☑", "√", "●", "*", "+", "checked", "present", "positive", *OPPOSITES})
SYNONYMS = (
    ("male", "m", "males", "man", "men", "mannlich"),
    ("female", "f", "females", "woman", "women", "fem", "weiblich"),
    ("yes", "y", "true", "ja", "oui", "si", "1"),
    ("no", "n", "false", "nein", "non", "0"),
    ("positive", "pos", "+"),
    ("negative", "neg", "-"),
    ("left", "l", "lt"),
    ("right", "r", "rt"),
)
MEANINGS = {spelling: group[0] for group in SYNONYMS for spelling in group}
PUNCTUATION = re.compile(r"(?<=[^\W\d_])[-_ ./]+(?=[^\W\d_])|(?<=[^\W\d_]{3})[-_ ](?=\d)|(?<=[^\W\d_])\.$")
ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]")
MOST_LEVELS = 50
BOUND = re.compile(rf"([<≤>≥])=? ?({NUMBER.pattern})")
WITH_UNIT = re.compile(rf"({NUMBER.pattern}) ?([^\W\d_][\w/]{{0,9}})")
NOTE = re.compile(r".{21,}|(\S+ ){3}.*|.*[0-9]{5}.*", re.DOTALL)
MOST_WORDS = 10


def ticks(review: Review) -> Iterator[Question]:
    for name, column in review.doubtful.items():
        if BLANK not in review.options.recode.get(name, {}):
            yield from about_ticks(column, review.leaving_out(name) or [as_is("An empty cell means unknown", name)])


def about_ticks(column: Column, other_answers: list[Answer]) -> Iterator[Question]:
    """A column that holds only ticks, or only one word, and is otherwise empty."""
    is_few = column.range[0] == column.range[1] if isinstance(column, Numbers) else 0 < len(column.levels) <= MOST_WORDS
    if not is_few or not (n_blank := int(column.missing.sum())):
        return
    name, values, n_filled = column.name, values_of(column), len(column) - n_blank
    keys = set(map(level_key, values))
    is_one_word = isinstance(column, Labels) and len(values) == 1 and not NOTE.fullmatch(column.levels[0])
    if keys <= TICKS or (is_one_word and n_filled >= 5 and n_blank > len(column) / 10):
        codes: dict[str, Label] = {BLANK: "no"} if keys == {"yes"} else dict.fromkeys(map(str, values), 1) | {BLANK: 0}
        yield Question(
            code="ticks_and_blanks",
            column=name,
            detail=f"{shown(name)} holds {listed(values)} in {n_filled} rows, and is empty in the other {n_blank}.",
            answers=[answer("An empty cell means no", recode={name: codes}), *other_answers],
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
    keys = [_plain(level) for level in column.levels]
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


def spelling_among(level: str, known: list[str]) -> str | None:
    """The one known level of which this seems to be another spelling."""
    keys = [_plain(own) for own in (level, *known)]
    wanted, *meanings = (_meaning(key, keys) for key in keys)
    return known[meanings.index(wanted)] if meanings.count(wanted) == 1 else None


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


def _plain(level: str) -> str:
    return ACCENT.sub("", unicodedata.normalize("NFD", level_key(level)))


def _meaning(key: str, keys: list[str]) -> str:
    """Equal for the spellings of one level: usual synonyms, an abbreviation, or other punctuation between words."""
    key = PUNCTUATION.sub("", _written_out(key, keys))
    if key in MEANINGS and (not key.isdigit() or set(keys) <= MEANINGS.keys()):
        return MEANINGS[key]
    return key


def _written_out(key: str, keys: list[str]) -> str:
    """The one word among the levels that this initial, or this beginning with a full stop, can stand for."""
    start = key.removesuffix(".")
    are_letters = sum(len(other) == 1 for other in keys) > len(keys) / 2 + 1 or set(keys) >= {"i", "ii"}
    if not start.isalpha() or (are_letters if len(start) == 1 else start == key):
        return key
    words = {word for word in keys if word.isalpha() and word != start and (len(word) > 3 or word in MEANINGS)}
    fitting = [word for word in words if word.startswith(start)]
    return fitting[0] if len(fitting) == 1 else key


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
