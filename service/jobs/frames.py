"""What the pool and its processes say to each other: a kind, a length and that many bytes."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from service.store.callers import Caller

HEAD = struct.Struct("<BQ")
PART_BYTES = 2**18
"""A result travels in parts of this size at most, so that the server never stops to copy a long one."""


@dataclass(frozen=True)
class Task:
    """One run of an operation. `function` is its import path, `request` is JSON, and a direct call has no `job`."""

    function: str
    request: bytes
    caller: Caller
    job: str | None = None
    body: Sequence[bytes] = ()
    """An unparsed body, in parts. If there is one, it is the operation's third argument."""


class FrameKind(IntEnum):
    SETTINGS = 1
    TASK = 2
    REQUEST = 3
    BODY = 4
    PROGRESS = 5
    PART = 6
    DONE = 7
    ERROR = 8


def frame(kind: FrameKind, *parts: bytes) -> tuple[bytes, ...]:
    return HEAD.pack(kind, sum(map(len, parts))), *parts
