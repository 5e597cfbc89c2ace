"""A doubt that only the user can settle, with answers that a program can apply."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from service.errors import Unusable

QUESTIONS_IN_DETAIL = 5


class Answer(TypedDict):
    """`set` is merged into the request, or an upload's query: objects merge by key, lists grow, the rest replaces."""

    label: str
    set: dict[str, Any]


class Question(TypedDict):
    """The likeliest answer comes first. `column` is null for a question about the whole file."""

    code: str
    column: str | None
    detail: str
    answers: list[Answer]


def asking(questions: Sequence[Question]) -> Unusable:
    """The refusal that carries these questions. Its code is the first one's."""
    detail = " ".join(question["detail"] for question in questions[:QUESTIONS_IN_DETAIL])
    if len(questions) > QUESTIONS_IN_DETAIL:
        detail += f" `questions` lists {len(questions) - QUESTIONS_IN_DETAIL} more."
    return Unusable(questions[0]["code"], detail, {"questions": list(questions)})


def merged(request: Any, change: Any) -> Any:
    """The request after an answer's `set`."""
    if isinstance(request, dict) and isinstance(change, dict):
        return request | {key: merged(request.get(key), value) for key, value in change.items()}
    if isinstance(request, list) and isinstance(change, list):
        return request + change
    return change
