"""Questions about rows that would be dropped for their gaps."""

from collections.abc import Iterator

import numpy as np

from service.errors import listed, shown
from service.modeling.data.candidates import handles_gaps
from service.modeling.data.questions.review import Review, TrainingReview, answer
from service.questions import Answer, Question
from service.stats.arrays import Bools

MANY_INCOMPLETE = 0.2
DROPPING = answer("Drop the incomplete rows", missing="drop")


def mostly_missing(review: TrainingReview) -> Iterator[Question]:
    """A column that nobody asked for must not take most of the rows with it."""
    if review.recipe.predictors is not None or review.recipe.missing is not None:
        return
    n_rows = review.n_patients(~np.isnan(review.status))
    for name, gaps in _gaps(review, review.candidates.names).items():
        if (n_gaps := review.n_patients(gaps)) > n_rows / 2:
            detail = (
                f"{shown(name)} is missing in {n_gaps} of {n_rows} rows, which would all be dropped. "
                "Name the `predictors`, with or without it, or say what to do with `missing`."
            )
            answers = [*review.leaving_out(name), *_imputing(review), DROPPING]
            yield Question(code="mostly_missing", column=name, detail=detail, answers=answers)


def incomplete_rows(review: TrainingReview) -> Iterator[Question]:
    if review.recipe.missing is not None or review.recipe.takes_as_is():
        return
    gaps = _gaps(review, [*review.candidates.names, *filter(None, [review.recipe.offset])])
    if detail := too_many_incomplete(review, gaps):
        answers = [*_imputing(review), *_leaving_out_the_emptiest(review, gaps), DROPPING]
        yield Question(code="incomplete_rows", column=None, detail=detail, answers=answers)


def too_many_incomplete(review: Review, gaps: dict[str, Bools]) -> str | None:
    """The doubt in words, if there is one."""
    n_rows, n_incomplete = review.n_patients(~np.isnan(review.status)), _n_incomplete(review, gaps)
    if n_incomplete <= MANY_INCOMPLETE * n_rows:
        return None
    return (
        f"{n_incomplete} of {n_rows} rows have a gap, most often in {listed(_emptiest_first(gaps), 3)}. "
        "Dropping them wastes patients, and can bias the result."
    )


def _gaps(review: Review, names: list[str]) -> dict[str, Bools]:
    """Among the rows that have an outcome, for each column that has any."""
    known = ~np.isnan(review.status)
    return {name: gaps & known for name in names if (gaps := review.columns[name].missing).any()}


def _n_incomplete(review: Review, gaps: dict[str, Bools]) -> int:
    return review.n_patients(np.logical_or.reduce(list(gaps.values()))) if gaps else 0


def _emptiest_first(gaps: dict[str, Bools]) -> list[str]:
    return sorted(gaps, key=lambda name: -np.count_nonzero(gaps[name]))


def _imputing(review: TrainingReview) -> list[Answer]:
    if review.recipe.chooses_solver or any(map(handles_gaps, review.table.trees.values())):
        return []
    return [answer("Keep them, by multiple imputation", missing="multiple")]


def _leaving_out_the_emptiest(review: TrainingReview, gaps: dict[str, Bools]) -> list[Answer]:
    names, rest = list[str](), dict(gaps)
    for name in filter(review.leaving_out, _emptiest_first(gaps)):
        names.append(name)
        del rest[name]
        if not too_many_incomplete(review, rest):
            is_any_left = len(names) < len(review.candidates.names)
            return [answer(f"Leave out {listed(names)}", exclude=names)] if is_any_left else []
    return []
