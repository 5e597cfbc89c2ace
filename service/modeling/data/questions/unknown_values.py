"""Questions about values in new data that the model does not know: other spellings, codes, and another coding."""

from collections.abc import Iterator, Mapping
from math import inf

from service.errors import listed, shown
from service.modeling.data.outcomes import values_of
from service.modeling.data.questions.codes import gap_values
from service.modeling.data.questions.levels import MOST_LEVELS, spelling_among
from service.modeling.data.questions.outcome import MOST_VALUES, likeliest_first, recoding
from service.modeling.data.questions.review import Review, as_is
from service.modeling.data.screening import is_identifying
from service.modeling.design.inputs import BLANK, Categorical, Input
from service.modeling.spec.outcome import TRUTH, Outcome
from service.modeling.spec.recipe import Label
from service.questions import Question
from service.tables.cells import level_key
from service.tables.table import Column, Labels


def about_outcome(review: Review) -> Iterator[Question]:
    """With `follow_up` an unknown status would pass for a competing event, and otherwise it cannot be used."""
    outcome = review.outcome
    name, column = outcome.column, review.columns[outcome.column]
    values = values_of(column)
    is_vouched_for = outcome.follow_up and review.options.takes_as_is(name)
    if is_vouched_for or outcome.other is None or len(values) > MOST_VALUES or is_identifying(column):
        return
    if not (readings := _outcome_readings(outcome, column, values)):
        return
    answers = [recoding(name, reading) for reading in readings]
    detail = (
        f"The outcome {shown(name)} holds {listed(values)}, but the model's two values are {listed(outcome.labels)}. "
        "Replace them with `recode`."
    )
    if outcome.follow_up:
        answers.append(as_is("The other values are competing events", name))
    yield Question(code="unknown_outcome", column=name, detail=detail, answers=answers)


def about_levels(variable: Input, column: Column) -> Iterator[Question]:
    """Asked only if every value that the model does not know has a likely meaning."""
    is_categorical = isinstance(variable, Categorical)
    if not (is_categorical or (isinstance(column, Labels) and column.type == "text")):
        return
    values = values_of(column)
    if len(values) > MOST_LEVELS or not (unknown := [str(own) for own in values if variable.code(own) == inf]):
        return
    file_codes = {level_key(label): code for code, label in column.value_labels.items() if variable.code(code) != inf}
    meanings: dict[str, Label | None] = {own: code for own in unknown if (code := file_codes.get(level_key(own)))}
    meanings |= dict.fromkeys(gap_values(column))
    if isinstance(variable, Categorical):
        meanings |= {own: level for own in unknown if (level := spelling_among(own, variable.levels))}
    elif variable.binary:
        meanings |= {own: int(TRUTH[level_key(own)]) for own in unknown if level_key(own) in TRUTH}
    if meanings.keys() >= set(unknown):
        detail = f"{shown(column.name)} holds {listed(unknown)}, which the model does not know. Use `recode`."
        answers = [recoding(column.name, {own: meanings[own] for own in unknown})]
        yield Question(code="bad_rows", column=column.name, detail=detail, answers=answers)


def _outcome_readings(outcome: Outcome, column: Column, values: list[Label]) -> list[Mapping[str, Label | None]]:
    """Each `recode` that might bring the column into the model's terms, likeliest first."""
    other, event = outcome.labels
    unknown = [str(value) for value in values if outcome.code(value) == inf]
    if len(values) == 1 and column.missing.any() and outcome.code(values[0]) != 0 and not outcome.follow_up:
        return [{str(values[0]): event, BLANK: other}]
    is_read_as_one = len(values) == 2 and outcome.code(values[0]) == outcome.code(values[1])
    if not (unknown or is_read_as_one):
        return []
    if gaps := [value for value in gap_values(column) if value in unknown and len(values) > 2]:
        return [dict.fromkeys(gaps)]
    ordered = likeliest_first(column, values, outcome.follow_up)
    if not len(values) == len(ordered) == 2 or (outcome.follow_up and 0 in map(outcome.code, values)):
        return []
    return [{str(first): event, str(second): other} for first, second in (ordered, ordered[::-1])]
