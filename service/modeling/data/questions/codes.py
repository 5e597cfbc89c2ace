"""Questions about values that stand for a missing one, such as 999, 0 or `?`."""

import re
from collections.abc import Iterator

import numpy as np

from service.errors import listed, shown
from service.modeling.data.questions.review import Review, answer, as_is, counted
from service.modeling.design.expression import Constant, columns_in, walk
from service.questions import Question
from service.stats.arrays import Floats, Ints
from service.tables.cells import level_key
from service.tables.column_names import words_of
from service.tables.table import Labels, Numbers, number_text

HIGH_CODES = frozenset(
    {7, 8, 9, 66, 77, 88, 97, 98, 99, 99.9, 99.99, 555, 666, 777, 888, 995, 996, 997, 998, 999, 999.9, 999.99}
    | {7777, 8888, 9996, 9997, 9998, 9999, 9999.9, 77777, 88888, 99998, 99999, 999999, 9999999, 99999999}
)
LOW_CODES = frozenset({-1, -2, -3, -4, -7, -8, -9, -66, -77, -88, -97, -98, -99, -99.9, -888, -998, -999, -9999})
MOST_CODES = 3
MANY_VALUES = 15
SAMPLE_ROWS = 5000
MARKS = re.compile(r"\?+|-+|[–—]|\.\.+")
UNKNOWN = re.compile(
    r"\b(unknown|unk|refus\w+|declined|missing|do ?n.?t know|not (known|asked|stated|recorded|ascertained|available)"
    r"|no (answer|response|information)|unbekannt|keine angabe|inconnu|desconocido)\b",
    re.IGNORECASE,
)
NEVER_ZERO = re.compile(
    r"\b(bmi|mass|weight|height|glucose|glu|insulin|skin\w*|triceps|[sd]?bp|sysbp|pressure|systolic|diastolic"
    r"|chol|cholesterol|ldl|hdl|creatinine|albumin|sodium|ha?emoglobin|hba c)\b"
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
    bottom = _low_codes(distinct[: len(distinct) - len(top)], n_low)
    return sorted({*codes, *bottom, *top})


def missing_levels(column: Labels, words_too: bool = False) -> list[str]:
    """Marks such as `?`, and what the file labels as unknown. A plain level `unknown` is a category by choice."""
    codes = _labelled_unknown(column.value_labels)
    unknown = {level_key(text) for code in codes for text in (code, column.value_labels[code])}
    has_plus = any(level.startswith("+") for level in column.levels)  # Then `-` is a negative result.
    return [
        level
        for level in column.levels
        if (MARKS.fullmatch(level) and not (has_plus and level.startswith("-")))
        or level_key(level) in unknown
        or (words_too and UNKNOWN.search(level))
    ]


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
        if codes[-1] < 10:  # A count may well jump to 7 or 8, so one digit needs a 9, or a yes-or-no column.
            is_code = gap > span and (codes[-1] == 9 or len(rest) == 2) and not (rest % 1).any()
        else:  # A long tail may come near a code, but does not pile up on one.
            is_code = gap > span or (gap > span / 4 and counts[-n_codes:].max() >= max(3, 2 * counts[-n_codes - 1]))
        if is_code:
            return list(codes.tolist())
    return []


def _low_codes(distinct: Floats, most: int) -> list[float]:
    for n_codes in range(min(most, len(distinct) - 2), 0, -1):
        codes, rest = distinct[:n_codes], distinct[n_codes:]
        # On a scale such as −2 to 2 the negative values are steps like any other.
        is_scale = (np.diff(distinct[: n_codes + 1]) == 1).all() and rest[-1] <= -2 * codes[0] + 1
        if rest[0] - codes[-1] > rest[-1] - rest[0] or (rest[0] >= 0 and not is_scale):
            return list(codes.tolist())
    return []


def _zero(column: Numbers) -> list[float]:
    """True zeros, as for tobacco, have neighbours. Some measurements are never zero, neighbours or not."""
    if column.range[0] != 0 or column.range[1] < MANY_VALUES / 10:
        return []
    some = column.values[:: len(column) // SAMPLE_ROWS + 1]
    rest = some[some > 0]
    if len(np.unique(rest)) < MANY_VALUES:
        return []
    words = words_of(column.name)
    if NEVER_ZERO.search(words) and not A_CHANGE.search(words) and rest.min() > np.median(rest) / 20:
        return [0.0]
    # A column with many decimals was calculated, often as a logarithm with 0 for none.
    if len(rest) < len(some) / 2 or (rest != rest.round(3)).mean() > 0.5:
        return []
    least_gap = 1.5 if len(rest) > 0.85 * len(some) else 3  # Many zeros are more often true, so must lie further off.
    return [0.0] if rest.min() > max(least_gap * rest.std(), 3 * np.diff(np.unique(rest)).min()) else []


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
