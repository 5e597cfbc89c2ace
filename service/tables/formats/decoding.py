"""The bytes of a text file as UTF-8."""

import codecs
import re
import shutil
from collections import Counter, deque
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet

from service.errors import Unusable, shown
from service.questions import Answer, Question

BLOCK = 2**18
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# In the order in which they are offered, after the detector's choice.
CODE_PAGES = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "mac-roman": "Western European, from a Mac",
    "cp932": "Japanese",
    "euc_jis_2004": "Japanese, from Unix",
    "gb18030": "Simplified Chinese",
    "big5hkscs": "Traditional Chinese",
    "cp949": "Korean",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1257": "Baltic",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp850": "Western European, from DOS",
    "iso8859-2": "Central European, from Unix",
    "koi8-r": "Russian, from Unix",
    "cp866": "Russian, from DOS",
}
WORD = re.compile(rb'[A-Za-z]{0,20}[\x80-\xff][^\s,;|"]{0,21}')
# A capital or a sign inside a word, as in `CrŽteil` from a Mac, which the detector may still take for Windows-1252.
GARBLED_IN_CP1252 = re.compile(rb"[\x81-\x90\x98\x9d\x9f\xa1\xa3\xa5\xaf\xb3\xb9\xbe\xbf](?<=[a-z].)[a-z]")
JUDGED_WORDS = 1000


@dataclass(frozen=True)
class Text:
    """`path` is the upload itself, or a copy of it in UTF-8. It may start with a BOM."""

    path: Path
    encoding: str

    def open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", newline="")


def decoded(path: Path, given: str | None, code_page: str | None, scratch: Path, questions: list[Question]) -> Text:
    """In the `given` encoding, else in Unicode, else in the clinic's `code_page`, else in the likeliest one."""
    encoding = given or _encoding_of(path, code_page, questions)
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


def _encoding_of(path: Path, code_page: str | None, questions: list[Question]) -> str:
    """Unicode is beyond doubt. No detector is sure of a code page, so any reading but the usual one is a question."""
    if _is_utf8(path):
        return "utf-8"
    content = path.read_bytes()
    found = chardet.detect(
        content, max_bytes=len(content), include_encodings=[*UNICODE, *CODE_PAGES], compat_names=False
    )["encoding"]
    if found in (None, "ascii"):
        raise undecodable()
    if found.startswith("utf"):
        return found
    if code_page:
        return code_page
    beyond_ascii = content.translate(None, bytes(range(128)))
    if beyond_ascii.decode(found, "replace") == beyond_ascii.decode("cp1252", "replace"):
        found = "cp1252"
    if found == "cp1252" and not GARBLED_IN_CP1252.search(content):
        return found
    questions.append(_encoding_question(content, found))
    return found


def _is_utf8(path: Path) -> bool:
    """Most files are, and the detector would take as long to say so as Polars takes to parse them."""
    with path.open("rb") as file:
        # UTF-16 without a BOM would pass too, but for its NULs.
        if b"\0" in file.peek():
            return False
        try:
            deque(codecs.iterdecode(iter(partial(file.read, BLOCK), b""), "utf-8"), maxlen=0)
        except UnicodeDecodeError:
            return False
    return True


def _encoding_question(content: bytes, likeliest: str) -> Question:
    """Offers each code page that can read the file, and reads it otherwise than those before it."""
    words = Counter(found[0] for found in islice(WORD.finditer(content), JUDGED_WORDS))
    # The commonest word is a category or a column's name, and not a patient's.
    by_count = [word for word, _ in words.most_common()]
    readings: dict[str, list[str]] = {}
    for encoding in dict.fromkeys([likeliest, *CODE_PAGES]):
        reading = [word.decode(encoding, "replace") for word in by_count]
        if encoding == "cp1252" or (reading not in readings.values() and _can_read(content, encoding)):
            readings[encoding] = reading
    differing = (place for place, word in enumerate(readings["cp1252"]) if word != readings[likeliest][place])
    place = next(differing, 0)
    return Question(
        code="ambiguous_encoding",
        column=None,
        detail="The file is not in Unicode, and its letters can be read in several ways. Pass the one that spells it "
        f"right, such as encoding={likeliest}, or set CLINLOGIT_CODE_PAGE on the server for all such files.",
        answers=[
            Answer(label=f"{shown(reading[place])}: {CODE_PAGES[encoding]} ({encoding})", set={"encoding": encoding})
            for encoding, reading in readings.items()
        ],
    )


def _can_read(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
