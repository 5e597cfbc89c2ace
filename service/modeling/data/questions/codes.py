"""Questions about values that stand for a missing one, such as 999, 0 or `?`."""

import re
from collections.abc import Iterator

import numpy as np

from service.errors import listed, shown
from service.modeling.data.questions.review import Review, answer, as_is, counted
from service.modeling.design.expression import Constant, columns_in, walk
from service.questions import Question
from service.stats.arrays import Floats, Ints
from service.tables.cells import level_key, to_number
from service.tables.column_names import words_of
from service.tables.table import Column, Labels, Numbers, number_text

HIGH_CODES = frozenset(
    {7, 8, 9, 66, 77, 88, 96, 97, 98, 99, 555, 666, 777, 888, 995, 996, 997, 998, 999, 6666, 7777, 8888, 9996, 9997}
    | {9998, 9999, 77777, 88888, 99997, 99998, 99999, 888888, 999999, 9999999, 99999999, 999999999}
    | {9.99, 88.8, 99.9, 99.99, 888.8, 999.9, 999.99, 9999.9, 9999.99}
)
LOW_CODES = frozenset({-code for code in HIGH_CODES} | {-1, -2, -3, -4, -5, -6, -9.9})
MOST_CODES = 4
MANY_VALUES = 15
SAMPLE_ROWS = 5000
COMMON = 0.05
"""A value in this share of the rows is no thin tail."""
MARKS = re.compile(r"\?+|-+|_+|\*+|[–—/]|\.\.+|n\. ?[ad]\.?|k\. ?a\.?|\((blank|empty|missing)\)", re.IGNORECASE)
UNKNOWN = re.compile(
    r"\b(unknown|unk|dk|n/a|refus\w+|declined|missing|do ?n.?t know|prefer not|no (answer|response|information|data)"
    r"|not (known|asked|answered|stated|recorded|reported|ascertained|available|applicable|measured|done|tested)"
    r"|unbekannt|keine angabe|wei(ß|ss) nicht|fehlend|inconnu|ne sait pas|manquant|desconocido|no sabe|onbekend)\b",
    re.IGNORECASE,
)
NEVER_ZERO = re.compile(
    r"\b(bmi|mass|weight|height|waist|glucose|glu|insulin|skin\w*|triceps|[sd]?bp|sysbp|pressure|systolic|diastolic"
    r"|chol|cholesterol|ldl|hdl|triglycerides?|creat|creatinine|urea|albumin|sodium|potassium"
    r"|ha?emoglobin|hb|hba c|platelets?|wbc)\b"
)
A_CHANGE = re.compile(r"\b(change|diff\w*|delta|gain|loss|dose|units|score|risk)\b")


def missing_codes(review: Review) -> Iterator[Question]:
    for name, column in review.doubtful.items():
        if isinstance(column, Numbers):
            handled = _constants_beside(review, name)
            if codes := [code for code in usual_codes(column) or _zero(column) if code not in handled]:
                yield _about_numbers(column, codes)
        elif column.type == "text" and (levels := missing_levels(column)):
            n_rows = int(np.isin(column.codes, [column.levels.index(level) for level in levels]).sum())
            yield Question(
                code="missing_code",
                column=name,
                detail=f"{shown(name)} holds {listed(levels)} in {counted(n_rows, 'row')}, to be fitted as a category.",
                answers=[
                    answer(f"{listed(levels)} means missing", recode={name: dict.fromkeys(levels)}),
                    as_is("It is a category of its own", name),
                ],
            )


def gap_values(column: Column) -> list[str]:
    """The codes, marks and words for a missing value, in a column whose values must all have a known meaning."""
    if isinstance(column, Labels):
        return missing_levels(column, words_too=True)
    return [number_text(code) for code in usual_codes(column)]


def usual_codes(column: Numbers) -> list[float]:
    """Codes that the file labels as unknown, and usual ones that stand far from the other values."""
    low, high = column.range
    codes = [float(code) for code in _labelled_unknown(column.value_labels) if (column.values == float(code)).any()]
    if not (low in LOW_CODES or high in HIGH_CODES):
        return codes
    distinct, counts = np.unique(column.values[~column.missing], return_counts=True)
    n_low, n_high = _n_outer(distinct, LOW_CODES), _n_outer(distinct[::-1], HIGH_CODES)
    # Each end is judged as if the other's codes were gone.
    top = _high_codes(distinct[n_low:], counts[n_low:], n_high)
    bottom = _low_codes(distinct[: len(distinct) - len(top)], counts, n_low)
    return sorted({*codes, *bottom, *top})


def missing_levels(column: Labels, words_too: bool = False) -> list[str]:
    """Marks such as `?`, and what the file labels as unknown. A plain level `unknown` is a category by choice."""
    codes = _labelled_unknown(column.value_labels)
    unknown = {level_key(text) for code in codes for text in (code, column.value_labels[code])}
    return [
        level
        for level in column.levels
        if _is_mark(level, column.levels) or level_key(level) in unknown or (words_too and UNKNOWN.search(level))
    ]


def _is_mark(level: str, levels: list[str]) -> bool:
    """A sign that is no grade, as `-` is beside `+` and `*` beside `**`, or a code such as 99 among words."""
    if len(levels) <= 2:  # Beside one other level, as in `x` and `-`, it is that one's opposite.
        return False
    if (number := to_number(level)) is not None:
        is_code = number in LOW_CODES or (number in HIGH_CODES and number >= 9)
        return is_code and not any(char.isdigit() for other in levels if other != level for char in other)
    if not MARKS.fullmatch(level):
        return False
    grade = {"-": "+", "*": "*"}.get(level[0])
    return grade is None or not any(other.startswith(grade) for other in levels if other != level)


def _labelled_unknown(value_labels: dict[str, str]) -> list[str]:
    return [code for code, label in value_labels.items() if UNKNOWN.search(label)]


def _n_outer(ordered: Floats, codes: frozenset[float]) -> int:
    """How many values at the start are usual codes, leaving at least two that are not."""
    outer = ordered[: max(min(MOST_CODES, len(ordered) - 2), 0)].tolist()
    return next((place for place, value in enumerate(outer) if value not in codes), len(outer))


def _high_codes(distinct: Floats, counts: Ints, most: int) -> list[float]:
    for n_codes in range(most, 0, -1):
        rest, codes = distinct[:-n_codes], distinct[-n_codes:]
        if len(rest) < 2:
            continue
        gap, span = codes[0] - rest[-1], rest[-1] - rest[0]
        is_piled_up = counts[-n_codes:].max() >= max(3, 2 * counts[-n_codes - 1])
        if codes[-1] > 9:  # A long tail may come near a code, but does not pile up on one.
            is_code = gap > span or (gap > span / 4 and is_piled_up)
        elif codes[-1] < 9:  # A count may well jump to 7 or 8, so these are codes only in a yes-or-no column.
            is_code = gap > span and len(rest) == 2 and not (rest % 1).any()
        else:  # A count thins out before it jumps to 9, but a scale from 1 to 5 stops short.
            stops_short = gap > 1 and span == len(rest) - 1 and counts[-n_codes - 1] >= max(10, COMMON * counts.sum())
            is_code = gap > span or stops_short
        if is_code:
            return list(codes.tolist())
    return []


def _low_codes(distinct: Floats, counts: Ints, most: int) -> list[float]:
    for n_codes in range(min(most, len(distinct) - 2), 0, -1):
        codes, rest = distinct[:n_codes], distinct[n_codes:]
        if rest[0] - codes[-1] > rest[-1] - rest[0] or (rest[0] >= 0 and not _is_scale(distinct, counts, n_codes)):
            return list(codes.tolist())
    return []


def _is_scale(distinct: Floats, counts: Ints, n_negative: int) -> bool:
    """Whether the negative values are like any other: most of the rows, steps as from −2 to 2, or a thinning tail."""
    if n_negative > 1 and counts[:n_negative].sum() > counts.sum() / 2:
        return True
    if (np.diff(distinct[: n_negative + 1]) != 1).any():
        return False
    if len(distinct) == 3:  # A few −1 in a yes-or-no column are codes.
        return bool(counts[0] > counts[1:3].min() / 5)
    is_tail = n_negative > 1 and (np.diff(counts[: n_negative + 1]) >= 0).all() and counts[0] < counts[n_negative - 1]
    return bool(is_tail or distinct[-1] <= -2 * distinct[0] + 1)


def _zero(column: Numbers) -> list[float]:
    """True zeros, as for tobacco, have neighbours. Some measurements are never zero, neighbours or not."""
    if column.range[0] != 0 or column.range[1] == 1:
        return []
    some = column.values[:: len(column) // SAMPLE_ROWS + 1]
    rest = some[some > 0]
    if len(distinct := np.unique(rest)) < MANY_VALUES:
        return []
    words, gap = words_of(column.name), distinct[0]
    if NEVER_ZERO.search(words) and not A_CHANGE.search(words) and gap > np.median(rest) / 20:
        return [0.0]
    # A column with many decimals was calculated, often as a logarithm with 0 for none.
    if (rest != rest.round(3)).mean() > 0.5 or gap <= 3 * np.diff(distinct).min():
        return []
    return [0.0] if gap > _least_gap(int((column.values == 0).sum()), len(column)) * rest.std() else []


def _least_gap(n_zeros: int, n_rows: int) -> float:
    """In standard deviations. One or two zeros may be the end of a tail, and very many are more often true."""
    share = n_zeros / n_rows
    return 1.5 if n_zeros <= 2 else 1 if share < 0.15 else 2 if share < 0.5 else np.inf


def _constants_beside(review: Review, name: str) -> set[object]:
    """The constants in the expressions that read this column: one that names a code deals with it."""
    trees = (tree for table in (review.own, review.table) for tree in table.trees.values() if name in columns_in(tree))
    return {node.value for tree in trees for node in walk(tree) if isinstance(node, Constant) and node.value != 0}


def _about_numbers(column: Numbers, codes: list[float]) -> Question:
    name, is_code = column.name, np.isin(column.values, codes)
    rest, written = column.values[~is_code & ~column.missing], [number_text(code) for code in codes]
    otherwise = f", and otherwise {rest.min():g} to {rest.max():g}" if len(rest) else ""
    labelled = [code for code in written if code in column.value_labels]
    meanings = "".join(f" The file labels {code} {shown(column.value_labels[code])}." for code in labelled)
    these, plural = " and ".join(written), len(codes) > 1
    return Question(
        code="missing_code",
        column=name,
        detail=f"{shown(name)} holds {these} in {counted(int(is_code.sum()), 'row')}{otherwise}.{meanings}",
        answers=[
            answer(f"{these} {'mean' if plural else 'means'} missing", recode={name: dict.fromkeys(written)}),
            as_is(f"{these} {'are measurements' if plural else 'is a measurement'}", name),
        ],
    )
