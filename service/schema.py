"""The base of every request and stored document, and their JSON."""

from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Immutable and finite. An unknown field is refused, so a typo never falls back to a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def to_json(value: object) -> bytes:
    """NaN becomes null. Arrays and schemas may appear anywhere."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def _plain(value: Any) -> object:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value.tolist()
