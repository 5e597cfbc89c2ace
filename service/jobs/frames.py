"""What the pool and its processes say to each other: a kind, a length and that many bytes."""

import struct
from enum import IntEnum

HEAD = struct.Struct("<BQ")


class Kind(IntEnum):
    SETTINGS = 1
    ORDER = 2
    REQUEST = 3
    PROGRESS = 4
    RESULT = 5
    ERROR = 6


def frame(kind: Kind, content: bytes) -> tuple[bytes, bytes]:
    return HEAD.pack(kind, len(content)), content
