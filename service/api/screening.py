"""Screen a long JSON body of a call that is no prediction, before FastAPI parses it on the event loop.

FastAPI describes every fault that it finds, which takes seconds for a million unknown fields.
"""

import pkgutil
import re
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from service.api.calls import Call
from service.errors import Unusable
from service.fhir.binding import Binding
from service.jobs.pool import import_path
from service.operations.context import Context
from service.operations.exporting import ExportedModel
from service.schema import parameter_type, parse_json, refusal_of
from service.settings import MEGABYTE

MOST_UNSCREENED_BYTES = 2**12
# A valid body is still parsed by the server itself. Within these limits each step of that takes tens of milliseconds
# at most, and they leave room for an exported model of 500 terms, or for two expanded ValueSets of 20,000 codes.
MOST_BYTES = 16 * MEGABYTE
MOST_VALUES = 1_000_000
MOST_TEXTS_AND_LISTS = 300_000
MOST_DISTINCT_NAMES = 50_000
MOST_OPTION_VALUES = 25_000
"""Each value of an option such as `recode` is checked by Python code, and so takes over a microsecond."""
NAME = re.compile(rb'"([^"]*+)"\s*+:')


async def screen(call: Call, endpoint: Callable[..., Any], parameter: str) -> None:
    """Refuse a body that is not what this parameter of the endpoint takes."""
    if await call.is_large() or _has_many_options(await call.body()):
        await call.offload(screen_large_body, endpoint=import_path(endpoint), parameter=parameter)
        for step in (call.body, call.json):
            await step()
            await call.give_way()
    elif len(await call.body()) > MOST_UNSCREENED_BYTES:
        _validate(endpoint, parameter, await call.json())
    else:
        await call.json()


def screen_large_body(context: Context, body: bytes, endpoint: str, parameter: str) -> None:
    check_large_body(context, body)
    request = _validate(pkgutil.resolve_name(endpoint), parameter, parse_json(body))
    if _has_many_options(body) and not isinstance(request, Binding | ExportedModel):
        detail = (
            f"Only a binding or an exported model may have more than {MOST_OPTION_VALUES} values. "
            "Recode so many in the file, and upload it again."
        )
        raise Unusable("too_many_values", detail)


def check_large_body(context: Context, body: bytes) -> None:
    """Counts marks without parsing, so a comma within a text counts as a value too."""
    if (
        len(body) > MOST_BYTES
        or body.count(b",") > MOST_VALUES
        or body.count(b'"') // 2 + body.count(b"[") + body.count(b"{") > MOST_TEXTS_AND_LISTS
        or len(set(NAME.findall(body))) > MOST_DISTINCT_NAMES
    ):
        detail = (
            f"A body that holds no patients may have {MOST_BYTES} bytes, {MOST_VALUES} values, {MOST_TEXTS_AND_LISTS} "
            f"names, texts, lists and objects, and {MOST_DISTINCT_NAMES} different names. Upload data as a dataset."
        )
        raise Unusable("too_many_values", detail)


def _has_many_options(body: bytes) -> bool:
    return body.count(b",") > MOST_OPTION_VALUES


def _validate(endpoint: Callable[..., Any], parameter: str, document: object) -> object:
    try:
        return parameter_type(endpoint, parameter).validate_python(document)
    except ValidationError as invalid:
        raise refusal_of(invalid) from invalid
