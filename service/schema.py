"""The base of every request and stored document, and their JSON."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self, TypeVar, get_type_hints

import orjson
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from service.errors import Unusable, shown

Parsed = TypeVar("Parsed", bound=BaseModel)

MOST_FAULTS = 20
MOST_FAULTS_TO_DESCRIBE = 1000
"""Pydantic describes all faults or none, at some microseconds and a kilobyte each."""


class Schema(BaseModel):
    """Immutable and finite. An unknown field is refused, so a typo never falls back to a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def changed(self, **fields: Any) -> Self:
        """A copy with other values. Unlike `model_copy`, it checks them, and keeps no cached property."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | fields)


def to_json(value: object) -> bytes:
    """NaN becomes null. Arrays and schemas may appear anywhere."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        detail = f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise Unusable("invalid_json", detail) from error


def validated(schema: type[Parsed], value: object) -> Parsed:
    try:
        return schema.model_validate(value)
    except ValidationError as invalid:
        raise refusal_of(invalid) from invalid


@cache
def parameter_type(function: Callable[..., Any], parameter: str) -> TypeAdapter[Any]:
    """Validates what the function takes for this parameter, by its type hint."""
    return TypeAdapter(get_type_hints(function)[parameter])


def refusal_of(invalid: ValidationError) -> Unusable:
    if invalid.error_count() <= MOST_FAULTS_TO_DESCRIBE:
        return invalid_request(invalid.errors(include_url=False))
    detail = (
        f"The request has {invalid.error_count()} unknown fields or values of a wrong type, too many to list. "
        "Send a shorter one to have them named, or see the fields at /docs."
    )
    return Unusable("invalid_request", detail, {"errors": []})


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


def _plain(value: Any) -> object:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value.tolist()
