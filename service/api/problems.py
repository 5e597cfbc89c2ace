"""Errors as RFC 9457 problem documents."""

from starlette.responses import Response

from service.errors import ServiceError
from service.schema import to_json

MEDIA_TYPE = "application/problem+json"


def problem(error: ServiceError) -> Response:
    return Response(to_json(error.as_problem()), error.status, media_type=MEDIA_TYPE)
