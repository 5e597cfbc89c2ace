"""Where the table starts among the first rows of a text file or sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from service.errors import Unusable
from service.questions import Answer, Question
from service.tables.options import ReadOptions
from service.tables.rows import JUDGED_COLUMNS, Row, Verdict, is_header, is_heading, is_units, over_numbers

SAMPLE_ROWS = 100
# A row each of labels, of units and of a program's own ids.
MOST_ROWS_BELOW_HEADER = 3
VARIABLE_NAME = re.compile(r"[^\W\d][\w.]*")
QUALTRICS_ID = '{"ImportId"'


@dataclass(frozen=True)
class Layout:
    """`data` are the sampled rows of patients, and `after_line` is the last line above them.

    `labels` are the cells of a row of labels below the header, and empty if there is none.
    """

    names: list[str]
    labels: list[str]
    header: bool
    skipped_rows: int
    after_line: int
    data: Sequence[Row]


def find_layout(rows: Sequence[Row], options: ReadOptions, questions: list[Question]) -> Layout:
    """`rows` start at `options.header_row`, if that is given. Doubts are added to `questions`."""
    if options.header_row and not (rows and rows[0].line == options.header_row):
        raise Unusable("empty_header_row", f"Line {options.header_row} is empty, so it cannot be the header_row.")
    if not rows:
        raise Unusable("empty_file", "The file is empty.")
    start = 0 if options.header_row else _header_position(rows, options, questions)
    header = bool(options.header_row) or options.header
    if header is None:
        header = _has_header(rows[start], rows[start + 1 :], questions)
    if not header:
        return _without_header(rows, start if options.skip_rows is None else options.skip_rows)

    names, below = rows[start], rows[start + 1 :]
    n_skipped = _count_headings(below, questions) if options.skip_rows is None else options.skip_rows
    skipped, data = below[:n_skipped], below[n_skipped:]
    has_labels = skipped and not is_units(skipped[0], data) and not skipped[0].cells[0].startswith(QUALTRICS_ID)
    n_above = options.header_row - 1 if options.header_row else start
    return Layout(
        names=names.cells,
        labels=skipped[0].cells if has_labels else [],
        header=True,
        skipped_rows=n_above + len(skipped),
        after_line=[names, *skipped][-1].last_line,
        data=data,
    )


def _without_header(rows: Sequence[Row], start: int) -> Layout:
    if not (data := rows[start:]):
        raise Unusable("no_rows", "The table is empty: it has no rows below those that are skipped.")
    length = len(data[0].cells)
    width = max(filled_width(row.cells) for row in data if len(row.cells) == length)
    names = [f"x{column + 1}" if column < width else "" for column in range(length)]
    return Layout(names, [], header=False, skipped_rows=start, after_line=data[0].line - 1, data=data)


def _has_header(first: Row, below: Sequence[Row], questions: list[Question]) -> bool:
    verdict = is_header(first, below)
    if not verdict.is_sure:
        names = Answer(label=f"Line {first.line} names the columns", set={"header": True})
        patient = Answer(label=f"Line {first.line} is a patient", set={"header": False})
        detail = f"Line {first.line} may be column names or data. Pass header=true or header=false."
        questions.append(_header_question(detail, [names, patient] if verdict.holds else [patient, names]))
    return verdict.holds


def _header_position(rows: Sequence[Row], options: ReadOptions, questions: list[Question]) -> int:
    """Where the table starts, past its titles and past notes that are as wide as the table."""
    start = table_start(rows, options.header)
    if options.header is False:
        return start
    if options.header is None and _is_title_above_patients(rows[start:]):
        return start + 1
    for index in range(start + 1, min(len(rows) - 2, start + 1 + MOST_ROWS_BELOW_HEADER)):
        upper, lower, below = rows[start], rows[index], rows[index + 1 :]
        if _is_mostly_numbers(rows[index - 1]) or is_units(lower, below):
            break
        if is_heading(lower, below) != Verdict(True) or lower.n_filled < upper.n_filled:
            continue
        are_plainer_names = _plainness(lower) > _plainness(upper)
        is_note = _is_note(upper)
        if is_note and not _is_note(lower) and _share_of_variable_names(lower) >= _share_of_variable_names(upper):
            start = index
        elif are_plainer_names:
            detail = (
                f"Line {lower.line} or line {upper.line} may name the columns. "
                f"Pass header_row={lower.line} or header_row={upper.line}."
            )
            answers = [
                Answer(label=f"Line {row.line} names the columns", set={"header_row": row.line})
                for row in (lower, upper)
            ]
            questions.append(_header_question(detail, answers))
            return index
    return start


def _is_title_above_patients(rows: Sequence[Row]) -> bool:
    """Whether a lone word stands above a wide table that has no header."""
    if len(rows) < 3 or rows[0].n_filled > 1 or rows[1].n_filled < 3:
        return False
    return is_header(rows[0], rows[1:]) == Verdict(True) and is_header(rows[1], rows[2:]) == Verdict(False)


def _is_note(row: Row) -> bool:
    """Whether a row reads like `Ward:, North, Exported by:, Audit office`."""
    return sum(cell.endswith(":") or ": " in cell for cell in row.cells) >= row.n_filled / 3


def _is_mostly_numbers(row: Row) -> bool:
    return 2 * sum(row.is_number) > min(row.n_filled, JUDGED_COLUMNS)


def _share_of_variable_names(row: Row) -> float:
    return sum(bool(VARIABLE_NAME.fullmatch(cell)) for cell in row.cells) / row.n_filled


def _plainness(row: Row) -> tuple[float, bool]:
    """How much a row looks like a program's names: single words first, and then no capital at their start."""
    return _share_of_variable_names(row), not any(cell[:1].isupper() for cell in row.cells)


def _count_headings(below: Sequence[Row], questions: list[Question]) -> int:
    """How many rows of labels or units stand between the header and the first patient."""
    for count, row in enumerate(below[:MOST_ROWS_BELOW_HEADER], 1):
        if row.cells[0].startswith(QUALTRICS_ID):
            return count
    for count, row in enumerate(below[:MOST_ROWS_BELOW_HEADER]):
        rest = below[count + 1 :]
        if len(rest) < 2:
            return count
        verdict = Verdict(True) if is_units(row, rest) else is_heading(row, rest)
        if not verdict.holds:
            return count
        if not verdict.is_sure:
            detail = f"Line {row.line} may be labels or a patient. Pass skip_rows={count + 1} or skip_rows={count}."
            labels = Answer(label=f"Line {row.line} labels the columns", set={"skip_rows": count + 1})
            patient = Answer(label=f"Line {row.line} is a patient", set={"skip_rows": count})
            questions.append(_header_question(detail, [labels, patient]))
            return count + 1
    return min(len(below), MOST_ROWS_BELOW_HEADER)


def _header_question(detail: str, answers: list[Answer]) -> Question:
    return Question(code="ambiguous_header", column=None, detail=detail, answers=answers)


def table_start(rows: Sequence[Row], header: bool | None) -> int:
    """How many rows stand above the table. Rows that could be data are never among them."""
    length = usual_length(rows)
    start = 0
    # With no names to go by, only the caller's word or a comment sign makes a row a title.
    while len(rows[start].cells) != length and (
        rows[start].is_comment or (header is not None and rows[start].n_filled == 1)
    ):
        start += 1
    if header is False:
        return start
    for index in range(start + 1, min(len(rows) - 1, SAMPLE_ROWS // 2)):
        if sum(rows[index].is_number) < rows[index].n_filled and _has_titles(rows, index, length):
            start = index
    return start


def usual_length(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells, less the blank ones at the end."""
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def _has_titles(rows: Sequence[Row], index: int, length: int) -> bool:
    """Whether this row is a header, and all above it are titles."""
    row, above, below = rows[index], rows[:index], rows[index + 1 :]
    if all(title.n_filled == 1 for title in above) and row.n_filled > 1:
        return is_header(row, below) == Verdict(True)
    if any(row.is_number) or not (above_numbers := over_numbers(row, below)):
        return False
    stands_apart = row.line > above[-1].last_line + 1 and len(above_numbers) > 1 and len(set(row.cells)) == length

    def is_title(title: Row) -> bool:
        if _is_mostly_numbers(title):
            return False
        # Names, a blank line, and then their labels.
        if title.n_filled == length and _share_of_variable_names(title) == 1 > 2 * _share_of_variable_names(row):
            return False
        sparse = 2 * title.n_filled <= row.n_filled or (title.n_filled == 2 < row.n_filled and title.cells[0] != "")
        return stands_apart or sparse or title.is_comment or len(title.cells) != length == len(row.cells)

    return all(map(is_title, above))
