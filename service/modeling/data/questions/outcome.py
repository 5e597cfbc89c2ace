"""Questions about the outcome: its two values, the event among them, and what marks a censored patient."""

from collections.abc import Iterator, Mapping

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.outcomes import find_outcome, values_of
from service.modeling.data.questions.codes import gap_values
from service.modeling.data.questions.levels import about_ticks, respellings
from service.modeling.data.questions.review import Review, TrainingReview, answer, as_is
from service.modeling.data.screening import is_identifying
from service.modeling.design.inputs import BLANK
from service.modeling.spec.outcome import is_same
from service.modeling.spec.recipe import FollowUp, Label
from service.questions import Answer, Question
from service.tables.cells import level_key
from service.tables.table import Column, Labels

MOST_VALUES = 8
MANY_UNKNOWN = 0.1
FAR_COMMONER = 3
EVENT_WORDS = frozenset(
    {"case", "dead", "died", "death", "deceased", "event", "positive", "pos", "present", "malignant", "diseased"}
    | {"disease", "sick", "abnormal", "relapse", "recurrence", "responder", "response"}
)
NON_EVENT_WORDS = frozenset({"0", "no", "none", "control", "alive", "censored", "negative", "neg", "absent", "normal"})


def two_values(review: TrainingReview) -> Iterator[Question]:
    """With `follow_up`, further values are competing events."""
    name = review.recipe.outcome
    review.table.check_calculable([name], review.eligible.rows)
    column = review.columns[name]
    values = values_of(column)
    detail = f"The outcome {shown(name)} must hold two values, but holds {len(values)}"
    if len(values) == 1 and not review.recipe.follow_up and (ticked := next(about_ticks(column, []), None)):
        yield ticked | {"code": "outcome_not_binary"}
        return
    if len(values) < 2 - bool(review.recipe.follow_up):
        raise Unusable("outcome_not_binary", f"{detail}.")
    if len(values) > MOST_VALUES or (len(values) > 2 and is_identifying(column)):
        raise Unusable("outcome_not_binary", f"{detail}. Name another column, or make the outcome with `derive`.")
    if len(values) <= 2:
        return
    cleaned = _cleaning(column)
    cleaning = [recoding(name, cleaned)] if cleaned else []
    if review.recipe.follow_up:
        if cleaning and not review.options.takes_as_is(name):
            detail = f"The status {shown(name)} holds {listed(cleaned)}, which would count as a competing event."
            answers = [*cleaning, as_is("It is a competing event", name)]
            yield Question(code="missing_code", column=name, detail=detail, answers=answers)
        return
    answers = cleaning if len(values) - len(cleaned) == 2 else []
    rest = likeliest_first(column, [value for value in values if str(value) not in cleaned])
    answers += [_one_against_the_rest(review, event, rest, cleaned) for event in rest] if not answers else []
    detail += f": {listed(values)}. Merge or drop values with `recode`."
    yield Question(code="outcome_not_binary", column=name, detail=detail, answers=answers)


def event(review: TrainingReview) -> Iterator[Question]:
    name, recipe = review.recipe.outcome, review.recipe
    column = review.columns[name]
    if find_outcome(column, recipe) is None or _is_outnumbered(review):
        values = values_of(column)
        likeliest = likeliest_first(column, values, recipe.follow_up)
        detail = f"The outcome {shown(name)} holds {listed(values)}. Give one of them as `event`."
        yield Question(
            code="event_needed" if recipe.event is None else "unknown_event",
            column=name,
            detail=detail,
            answers=[answer(f"Predict {shown(value)}", event=value) for value in likeliest],
        )


def _is_outnumbered(review: TrainingReview) -> bool:
    """Whether the event was taken to be 1 although competing events are far commoner, as deaths beside transplants."""
    recipe = review.recipe
    if not recipe.follow_up or recipe.event is not None or recipe.takes_as_is(recipe.outcome):
        return False
    return review.n_patients(np.isinf(review.status)) > FAR_COMMONER * review.n_patients(review.status == 1)


def censoring(review: TrainingReview) -> Iterator[Question]:
    """If no row has the value `censored`, every censored patient would pass for a competing event."""
    outcome = review.outcome
    if not outcome.follow_up or (review.status == 0).any():
        return
    column = review.columns[outcome.column]
    others = [value for value in values_of(column) if outcome.code(value) != 1]
    is_event = level_key(outcome.other) == level_key(outcome.event)
    if others and (is_event or not review.options.takes_as_is(outcome.column)):
        answers = [answer(f"{shown(v)} means censored", follow_up={"censored": v}) for v in others]
        yield Question(
            code="censored_needed",
            column=outcome.column,
            detail=f"Besides the event, {shown(outcome.column)} holds {listed(others)}. Which one means censored?",
            answers=answers + ([] if is_event else [as_is("Nobody was censored", outcome.column)]),
        )


def unknown_outcomes(review: Review) -> Iterator[Question]:
    name, unknown = review.outcome.column, np.isnan(review.status)
    n_unknown, n_all = review.n_patients(unknown), review.n_patients(unknown | True)
    if n_unknown <= MANY_UNKNOWN * n_all or n_unknown == n_all or review.options.takes_as_is(name):
        return
    detail = f"The outcome {shown(name)} is unknown in {n_unknown} of {n_all} rows."
    if not review.outcome.follow_up:
        detail += (
            " If these patients were lost to follow-up, dropping them makes the event look commoner than it is. Then "
            "give each patient's last status as the outcome, and its time and a horizon as `follow_up`."
        )
    yield Question(code="unknown_outcomes", column=name, detail=detail, answers=[as_is("Drop those rows", name)])


def recoding(name: str, replacements: Mapping[str, Label | None]) -> Answer:
    meanings = (
        f"{'An empty cell' if old == BLANK else shown(old)} means {'missing' if new is None else shown(new)}"
        for old, new in replacements.items()
    )
    return answer("; ".join(meanings), recode={name: dict(replacements)})


def likeliest_first(column: Column, values: list[Label], follow_up: FollowUp | None = None) -> list[Label]:
    """Possible events: a word that names one, and then the rarer value, or the commoner of competing events."""
    events = [value for value in values if not (follow_up and is_same(value, follow_up.censored))] or values
    if follow_up and events == values == [1, 2]:  # In R's Surv() these mean censored and dead.
        return [2, 1]
    labels, sign = column.as_labels(), 1 if events == values else -1
    counts = dict(zip(map(level_key, labels.levels), np.bincount(labels.codes + 1)[1:].tolist(), strict=False))

    def rank(value: Label) -> tuple[bool, bool, int]:
        key = level_key(value)
        return key not in EVENT_WORDS, key in NON_EVENT_WORDS, sign * counts.get(key, 0)

    return sorted(events, key=rank)


def _cleaning(column: Column) -> dict[str, Label | None]:
    """The `recode` that would mend second spellings, and codes for missing."""
    return (respellings(column) if isinstance(column, Labels) else {}) | dict.fromkeys(gap_values(column))


def _one_against_the_rest(
    review: TrainingReview, chosen: Label, values: list[Label], cleaned: dict[str, Label | None]
) -> Answer:
    codes = {str(value): int(value == chosen) for value in values}
    # `recode` works on the file's values, so those that it already replaces follow their replacements.
    earlier = review.recipe.recode.get(review.recipe.outcome, {}) | cleaned
    coded = {level_key(value): code for value, code in codes.items()}
    replaced = {old: None if new is None else coded.get(level_key(new)) for old, new in earlier.items()}
    recode = {review.recipe.outcome: codes | replaced}
    return answer(f"Predict {shown(chosen)} against all the others", recode=recode, event=1)
