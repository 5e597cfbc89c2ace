"""Errors as RFC 9457 problem documents."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NotRequired

from starlette.responses import Response
from typing_extensions import TypedDict

from service.errors import ServiceError, Unusable, shown
from service.schema import to_json

MEDIA_TYPE = "application/problem+json"
MOST_FAULTS = 20


class Problem(TypedDict):
    """`code` is stable. `detail` names the cause, the place and the remedy."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    errors: NotRequired[list[dict[str, Any]]]


def problem(error: ServiceError) -> Response:
    title = HTTPStatus(error.status).phrase
    body = Problem(type="about:blank", title=title, status=error.status, code=error.code, detail=error.detail)
    return Response(to_json({**body, **error.extra}), error.status, media_type=MEDIA_TYPE)


def invalid_request(errors: Sequence[Any]) -> Unusable:
    """From Pydantic's list of errors."""
    faults = [{"field": _field(error["loc"]), "detail": _message(error)} for error in errors[:MOST_FAULTS]]
    detail = " ".join(f"{fault['field'] or 'The request'}: {fault['detail']}." for fault in faults)
    return Unusable("invalid_request", detail, {"errors": faults})


def _field(location: Sequence[str | int]) -> str:
    path = location[1:] if location and location[0] in ("body", "query", "path", "header") else location
    return ".".join(shown(part)[1:-1] for part in path)


def _message(error: Any) -> str:
    unknown = error["type"] == "extra_forbidden"
    return "There is no such field" if unknown else str(error["msg"]).removeprefix("Value error, ")
