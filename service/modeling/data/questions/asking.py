"""Run the checks, and ask all their questions at once."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from service.errors import Unusable
from service.modeling.data.prepared import Options, with_file_labels
from service.modeling.data.questions import codes, effects, gaps, levels, outcome, rows, scales
from service.modeling.data.questions.review import Review, TrainingReview
from service.modeling.spec.recipe import Recipe
from service.questions import Question, asking, merged
from service.schema import validated
from service.tables.table import Table

Reviewed = TypeVar("Reviewed", bound=Review)
Check = Callable[[Reviewed], Iterable[Question]]

MOST_ROUNDS = 40
TRAINING_CHECKS: Sequence[Check[TrainingReview]] = (
    outcome.two_values,
    outcome.event,
    outcome.censoring,
    rows.copied_rows,
    rows.repeated_patients,
    levels.stray_text,
    rows.table_of_counts,
    rows.sampling_weights,
    codes.missing_codes,
    levels.ticks,
    levels.two_spellings,
    scales.two_units,
    gaps.mostly_missing,
    effects.leaks,
    effects.codes_as_slope,
    outcome.unknown_outcomes,
    gaps.incomplete_rows,
)


def review_training(source: Table, recipe: Recipe) -> TrainingReview:
    return settled(with_file_labels(recipe, source), lambda own: TrainingReview(source, own), TRAINING_CHECKS)


def settled(options: Options, review_of: Callable[[Options], Reviewed], checks: Sequence[Check[Reviewed]]) -> Reviewed:
    """The review of these options, if no check has a question.

    Each check sees the data as the first answers to the earlier questions leave them, so one round is enough.
    """
    review, asked = review_of(options), list[Question]()
    try:
        for _ in range(MOST_ROUNDS):
            if not (found := _first_questions(review, checks, asked)):
                break
            asked += found
            request = options.model_dump()
            for question in found:
                request = merged(request, question["answers"][0]["set"])
            options = validated(type(options), request)
            review = review_of(options)
    except Unusable:
        if not asked:  # Otherwise the refusal may come from an answer that the user will not give.
            raise
    if asked:
        raise asking(asked)
    return review


def _first_questions(review: Reviewed, checks: Sequence[Check[Reviewed]], asked: list[Question]) -> list[Question]:
    for check in checks:
        if found := [question for question in check(review) if question not in asked]:
            return found
    return []
