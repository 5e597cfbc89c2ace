"""The bytes of a text file as UTF-8."""

import codecs
import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from service.errors import Unusable, shown
from service.tables.options import ReadOptions

BLOCK = 2**18
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Text:
    """`path` is the upload itself, or a copy of it in UTF-8. It may start with a BOM."""

    path: Path
    encoding: str

    def open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", newline="")


def decoded(path: Path, options: ReadOptions, scratch: Path) -> Text:
    encoding = options.encoding or _encoding_of(path)
    try:
        # A lookup alone would accept codecs that are not character sets, such as zlib.
        "a".encode(encoding)
        encoding = codecs.lookup(encoding).name
    except (LookupError, ValueError) as error:
        detail = f"The encoding {shown(encoding)} is unknown. Use a name such as utf-8, cp1250 or big5."
        raise Unusable("unknown_encoding", detail) from error
    if encoding == "utf-8":
        return Text(path, encoding)
    copy = scratch / "utf-8"
    with path.open(encoding=encoding, newline="") as source, copy.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(source, target, BLOCK)
    return Text(copy, encoding)


def undecodable() -> Unusable:
    return Unusable(
        "undecodable_file",
        "The file is not text in one encoding that could be read. Save it as CSV in UTF-8, "
        "or name its character set, as in encoding=big5.",
    )


def _encoding_of(path: Path) -> str:
    """Judged by the first block that is not plain ASCII, on which the candidates agree."""
    with path.open("rb") as file:
        while (sample := file.read(BLOCK)) and sample.isascii():
            pass
        if not sample:
            return "utf-8"
        # End between characters.
        while len(sample) < 2 * BLOCK and not sample[-2:].isascii() and (more := file.read(2)):
            sample += more
    from charset_normalizer import from_bytes

    # The library ranks by likeness to prose, which a table lacks: it took valid UTF-8 with `≤` for Windows-1252.
    fitting = from_bytes(sample, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not fitting:
        raise undecodable()
    return min((match.encoding for match in fitting), key=ENCODINGS.index)
