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
CELLS_PER_ROW = 8
NAMES_A_COUNT = re.compile(r"n|n (patients|obs)|(no|number|num)( of)?( patients| cases)?|counts?|freq(uency)?|patients")


def copied_rows(review: Review) -> Iterator[Question]:
    options, source = review.options, review.own.source
    if options.distinct is not None or options.counts is not None or options.takes_as_is():
        return
    names = list(dict.fromkeys([*review.measurements, *source.names]))  # Those that are loaded already come first.
    rows = _rows_with_their_copies(source, names)
    share, columns = _copies((source[name].take(rows) for name in names), len(rows), MANY_COPIES)
    if share <= MANY_COPIES:
        return
    # A column that follows from finer ones, as an age group does from age, must not be shuffled apart from them.
    finest_first = sorted(columns, key=lambda column: -len(column.as_labels().levels))
    telling = _copies(finest_first, len(rows), 0)[1]
    if _copies(_shuffled(telling), len(rows), FEW_COPIES)[0] < FEW_COPIES:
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
    for name in source.names:
        is_declared = name == source.weight_column
        is_used = name == review.outcome.column or options.takes_as_is(name)
        if is_used or not (is_declared or NAMES_A_COUNT.fullmatch(words_of(name))):
            continue
        column = review.columns[name]
        if not isinstance(column, Numbers) or column.missing.any() or not 0 <= column.range[0] < column.range[1]:
            continue
        is_whole = not (column.values % 1).any()
        counting = answer("Each row stands for that many patients", counts=name)
        if is_declared:
            detail = f"The file declares {shown(name)} as its weight."
            answers = [counting] * is_whole + [answer("They are sampling weights", weights=name)]
        elif (
            is_whole
            and column.range[1] > 1
            and not (np.diff(column.values) == 1).all()
            and _is_cross_table(review, name)
        ):
            detail = f"Each row is another combination of values, and {shown(name)} may count its patients."
            answers = [counting]
        else:
            continue
        answers.append(as_is("Each row is one patient", name))
        exclusion = {"exclude": [name]} if isinstance(review, TrainingReview) and review.recipe.predictors else {}
        for each in answers[:-1]:
            each["set"] |= exclusion
        yield Question(code="table_of_counts", column=name, detail=detail, answers=answers)
        return


def _is_cross_table(review: Review, count: str) -> bool:
    """Whether the other columns tell all the rows apart, and the rows fill a fair part of their combinations."""
    n_rows, n_cells = review.columns.n_rows, 1
    kinds = np.zeros(n_rows, np.intp)
    for name in review.own.source.names:
        column = review.columns[name]
        n_values = len(column.as_labels().levels)
        if name == count or (n_values == n_rows and name not in review.measurements):  # Such as the rows' numbers.
            continue
        finer = refined(kinds, column)
        n_cells *= n_values if finer.max() > kinds.max() else 1
        if n_cells > CELLS_PER_ROW * n_rows:
            return False
        kinds = finer
    return bool(kinds.max() == n_rows - 1)


def _shuffled(columns: Iterable[Column]) -> Iterator[Column]:
    """Each column in its own order. Those of two values share one, as they are often one category's indicators."""
    rng, shared = np.random.default_rng(0), None
    for column in columns:
        order = rng.permutation(len(column))
        shared = order if shared is None else shared
        yield column.take(shared if len(column.as_labels().levels) <= 2 else order)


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


def _copies(columns: Iterable[Column], n_rows: int, least: float) -> tuple[float, list[Column]]:
    """The share of rows that repeat an earlier one, and the columns that told some rows apart.

    Once the share is below `least`, no further column is read.
    """
    kinds, share, telling = np.zeros(n_rows, np.intp), 1 - 1 / n_rows, list[Column]()
    for column in columns:
        finer = refined(kinds, column)
        if finer.max() > kinds.max():
            telling.append(column)
        kinds, share = finer, 1 - (int(finer.max()) + 1) / n_rows
        if share < least:
            break
    return share, telling
