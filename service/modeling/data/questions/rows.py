"""Questions about what a row is: a copy, one of a patient's visits, or a count of patients."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from service.errors import shown
from service.modeling.data.copies import refined
from service.modeling.data.questions.review import Review, TrainingReview, answer, as_is
from service.modeling.data.screening import is_repeated_patient_id
from service.questions import Question
from service.stats.arrays import Ints
from service.tables.column_names import words_of
from service.tables.table import Column, Labels, Numbers, Table

MANY_COPIES = 0.1
FEW_COPIES = 0.01
SAMPLE_ROWS = 5000
MOST_COMPARED = 20
CHANCE_FACTOR = 20
"""Where very many rows are copies, it is enough that chance gives this many times fewer."""
CELLS_PER_ROW = 16
CELLS_PER_ROW_IF_VAGUE = 1.25
"""Beside a name such as `weight` the table must be nearly full."""
_PEOPLE = r"(patients|pts|subjects|participants|persons|people|cases|obs|observations)"
NAMES_A_COUNT = re.compile(
    rf"(n|no|number|num|count|total)( of)?( ?{_PEOPLE})?|((patient|case|cell|row) )?(counts?|cnt|freq|frequency)"
    r"|patients|anzahl|häufigkeit|effectifs?|nombre|frecuencia|aantal"
)
MAY_NAME_A_COUNT = re.compile(rf"{_PEOPLE}|weights?|wt|wgt|w|f")
NAMES_A_SAMPLING_WEIGHT = re.compile(
    r"(sampl(e|ing)|survey|svy|design|final|p|ip|ipt|llcp) ?(weights?|wt|wgt)|ipt?w|wt(mec|int|saf) yr"
)


def copied_rows(review: Review) -> Iterator[Question]:
    options, source = review.options, review.own.source
    if options.distinct is not None or options.counts is not None or options.takes_as_is():
        return
    names = list(dict.fromkeys([*review.measurements, *source.names]))  # Those that are loaded already come first.
    rows = _rows_with_their_copies(source, names)
    share = _share_of_copies((source[name].take(rows) for name in names), len(rows), MANY_COPIES)
    if share <= MANY_COPIES:
        return
    columns = [source[name].take(rows).as_labels() for name in names]
    least = max(FEW_COPIES, share / CHANCE_FACTOR)
    unrelated = _unrelated(columns, n_distinct=round((1 - share) * len(rows)))
    if _share_of_copies(_shuffled(unrelated), len(rows), least) < least:
        yield Question(
            code="copied_rows",
            column=None,
            detail=f"About {share:.0%} of the rows are exact copies of others, which chance would hardly ever give.",
            answers=[answer("Keep one of each", distinct=True), answer("Each is another patient", distinct=False)],
        )


def repeated_patients(review: Review) -> Iterator[Question]:
    options = review.options
    if options.patient_id is not None or options.independent_rows:
        return
    if options.takes_as_is() and not isinstance(review, TrainingReview):
        return
    name = next((name for name in review.own.names if is_repeated_patient_id(review.columns, name)), None)
    if name is not None and name != review.outcome.column:
        detail = (
            f"{shown(name)} looks like a patient id, and repeats. Rows of one patient would vouch for each other: "
            "name it as `patient_id`, or set `independent_rows` if each row is another patient."
        )
        answers = [
            answer("Rows with one id are one patient's", patient_id=name),
            answer("Each row is another patient", independent_rows=True),
        ]
        yield Question(code="repeated_patients", column=name, detail=detail, answers=answers)


def table_of_counts(review: Review) -> Iterator[Question]:
    options, source = review.options, review.own.source
    if options.counts is not None or options.weights is not None:
        return
    names = (name for name in source.names if name != review.outcome.column and not options.takes_as_is(name))
    name = next((name for name in names if _may_weigh_rows(review, name)), None)
    if name is None:
        return
    exclusion = {"exclude": [name]} if isinstance(review, TrainingReview) and review.recipe.predictors else {}
    answers = []
    if _is_whole(review.columns[name]):
        answers.append(answer("Each row stands for that many patients", counts=name, **exclusion))
    if name == source.weight_column:
        detail = f"The file declares {shown(name)} as its weight."
        answers.append(answer("They are sampling weights", weights=name, **exclusion))
    else:
        detail = f"Each row is another combination of values, and {shown(name)} may count its patients."
    answers.append(as_is("Each row is one patient", name))
    yield Question(code="table_of_counts", column=name, detail=detail, answers=answers)


def sampling_weights(review: TrainingReview) -> Iterator[Question]:
    """Only a column that was taken by default can be a predictor by oversight."""
    if review.recipe.predictors is not None or review.recipe.weights is not None:
        return
    for name in filter(review.leaving_out, review.doubtful):
        column = review.columns[name]
        if NAMES_A_SAMPLING_WEIGHT.fullmatch(words_of(name)) and isinstance(column, Numbers) and column.range[0] >= 0:
            weighting = [] if column.missing.any() else [answer("They are sampling weights", weights=name)]
            yield Question(
                code="sampling_weights",
                column=name,
                detail=f"{shown(name)} is named like a sampling weight, but would be fitted as a predictor.",
                answers=[*weighting, *review.leaving_out(name), as_is("It is a predictor", name)],
            )
            return


def _may_weigh_rows(review: Review, name: str) -> bool:
    """Whether this is the file's declared weight, or is named like a count and lies beside a table of combinations."""
    is_declared, words = name == review.own.source.weight_column, words_of(name)
    if not (is_declared or NAMES_A_COUNT.fullmatch(words) or MAY_NAME_A_COUNT.fullmatch(words)):
        return False
    column = review.columns[name]
    if not isinstance(column, Numbers) or column.missing.any() or not 0 <= column.range[0] < column.range[1]:
        return False
    if is_declared:
        return True
    if not _is_whole(column) or column.range[1] == 1 or (np.diff(column.values) == 1).all():
        return False
    cells_per_row = CELLS_PER_ROW if NAMES_A_COUNT.fullmatch(words) else CELLS_PER_ROW_IF_VAGUE
    return _is_cross_table(review, name, cells_per_row * review.columns.n_rows)


def _is_whole(column: Column) -> bool:
    return isinstance(column, Numbers) and not (column.values % 1).any()


def _is_cross_table(review: Review, count: str, most_cells: float) -> bool:
    """Whether the other columns tell all the rows apart, although they have few combinations."""
    n_rows, n_cells = review.columns.n_rows, 1
    kinds = np.zeros(n_rows, np.intp)
    for name in review.own.source.names:
        column = review.columns[name]
        n_values = len(column.as_labels().levels)
        if name == count or (n_values == n_rows and name not in review.measurements):  # Such as the rows' numbers.
            continue
        if n_values == n_rows:  # One measurement may tell a few patients apart.
            return False
        finer = refined(kinds, column)
        n_cells *= n_values if finer.max() > kinds.max() else 1
        if n_cells > most_cells:
            return False
        kinds = finer
    return bool(kinds.max() == n_rows - 1)


def _unrelated(columns: list[Labels], n_distinct: int) -> Iterator[Labels]:
    """Without those that follow from a finer one, as an age group does from age: they must not be shuffled apart.

    A column that nearly tells the distinct rows apart fixes all the others by itself, which shows nothing.
    """
    finer = list[Labels]()
    for column in sorted(columns, key=lambda column: -len(column.levels)):
        if not any(refined(other.codes.astype(np.intp), column).max() < _n_kinds(other) for other in finer):
            yield column
            if _n_kinds(column) <= n_distinct / 2 and len(finer) < MOST_COMPARED:
                finer.append(column)


def _n_kinds(column: Labels) -> int:
    return len(column.levels) + bool(column.missing.any())


def _shuffled(columns: Iterable[Labels]) -> Iterator[Labels]:
    """Each column in its own order. Those of two values share one, as they are often one category's indicators."""
    rng, shared = np.random.default_rng(0), None
    for column in columns:
        order = rng.permutation(len(column))
        if len(column.levels) <= 2:
            order = shared = order if shared is None else shared
        yield column.take(order)


def _rows_with_their_copies(table: Table, names: list[str]) -> Ints:
    """Some thousands of rows. They are chosen by their values, so that a row's copies are chosen with it."""
    if table.n_rows <= SAMPLE_ROWS:
        return np.arange(table.n_rows)
    rows = np.arange(table.n_rows)
    for name in names:
        column = table[name]
        values = column.codes if isinstance(column, Labels) else column.values
        values = values if len(rows) == table.n_rows else values[rows]
        some = values[:: len(values) // SAMPLE_ROWS + 1]
        limit = np.sort(some)[min(SAMPLE_ROWS * len(some) // len(values), len(some) - 1)]
        rows = rows[~(values > limit)]
        if len(rows) <= 2 * SAMPLE_ROWS:
            break
    return rows


def _share_of_copies(columns: Iterable[Column], n_rows: int, least: float) -> float:
    """The share of rows that repeat an earlier one. Once it is below `least`, no further column is read."""
    kinds, share = np.zeros(n_rows, np.intp), 1 - 1 / n_rows
    for column in columns:
        kinds = refined(kinds, column)
        if (share := 1 - (int(kinds.max()) + 1) / n_rows) < least:
            break
    return share
