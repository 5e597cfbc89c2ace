"""Errors as RFC 9457 problem documents."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from service.errors import ServiceError, Unusable, shown
from service.schema import to_json

MEDIA_TYPE = "application/problem+json"
MOST_FAULTS = 20


def problem(error: ServiceError) -> Response:
    return Response(to_json(error.as_problem()), error.status, media_type=MEDIA_TYPE)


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
