"""What the pool and its processes say to each other: a kind, a length and that many bytes."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from service.store.callers import Caller

HEAD = struct.Struct("<BQ")


@dataclass(frozen=True)
class Task:
    """One run of an operation. `function` is its import path, `request` is JSON, and a direct call has no `job`."""

    function: str
    request: bytes
    caller: Caller
    job: str | None = None


class FrameKind(IntEnum):
    SETTINGS = 1
    TASK = 2
    REQUEST = 3
    PROGRESS = 4
    RESULT = 5
    ERROR = 6


def frame(kind: FrameKind, content: bytes) -> tuple[bytes, bytes]:
    return HEAD.pack(kind, len(content)), content
