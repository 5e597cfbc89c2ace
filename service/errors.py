"""What can go wrong, grouped by what the caller can do about it."""

from collections.abc import Iterable
from difflib import get_close_matches
from http import HTTPStatus
from typing import Any, ClassVar, NotRequired

from typing_extensions import TypedDict


class Problem(TypedDict):
    """`code` is stable. `detail` names the cause, the place and the remedy."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    errors: NotRequired[list[dict[str, Any]]]


class ServiceError(Exception):
    """A fault with a stable `code` and a `detail` that names the cause, the place and the remedy.

    The detail may quote a patient's value, so it goes to the caller and never to a log.
    """

    status: ClassVar[int] = 500

    def __init__(self, code: str, detail: str, extra: dict[str, Any] | None = None) -> None:
        super().__init__(code, detail, extra)
        self.code, self.detail, self.extra = code, detail, extra or {}

    def __str__(self) -> str:
        return self.code

    def as_problem(self) -> dict[str, Any]:
        """In the form of RFC 9457."""
        title = HTTPStatus(self.status).phrase
        problem = Problem(type="about:blank", title=title, status=self.status, code=self.code, detail=self.detail)
        return {**problem, **self.extra}


class Unauthorized(ServiceError):
    """No access key was sent, or it is unknown."""

    status = 401


class Forbidden(ServiceError):
    """The key lacks the scope."""

    status = 403


class NotFound(ServiceError):
    """No such resource."""

    status = 404


class WrongMethod(ServiceError):
    """The path takes other methods."""

    status = 405


class TimedOut(ServiceError):
    """The client stopped sending its request."""

    status = 408


class Conflict(ServiceError):
    """The call clashes with what is stored."""

    status = 409


class Incomplete(ServiceError):
    """A patient's record cannot be had."""

    status = 412


class TooLarge(ServiceError):
    """The body has too many bytes."""

    status = 413


class Unusable(ServiceError):
    """The input is unusable, or past a limit."""

    status = 422


class HeadTooLarge(ServiceError):
    """The URL and headers have too many bytes."""

    status = 431


class Unavailable(ServiceError):
    """The service cannot do this now; try again."""

    status = 503


def error_of(status: int, code: str, detail: str, extra: dict[str, Any] | None = None) -> ServiceError:
    """An error again, from its parts."""
    kinds = {kind.status: kind for kind in ServiceError.__subclasses__()}
    return kinds.get(status, ServiceError)(code, detail, extra)


def shown(value: object, most: int = 60) -> str:
    """A user's name or value, quoted and cut to fit in a message."""
    text = str(int(value)) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else str(value)
    return f"'{text}'" if len(text) <= most else f"'{text[:most]}…'"


def listed(values: Iterable[object], most: int = 10) -> str:
    """Several of those, with a count in place of the rest."""
    values = list(values)
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + rest


def nearest(name: str, known: Iterable[str]) -> str | None:
    folded = {other[:200].casefold(): other for other in known}
    return next((folded[match] for match in get_close_matches(name[:200].casefold(), folded, n=1)), None)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    return f" Did you mean {shown(match)}?" if (match := nearest(name, known)) else ""
