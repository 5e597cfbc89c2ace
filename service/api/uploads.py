"""Put an uploaded file on disk as it arrives, whether it is the whole body or a form's field."""

import asyncio
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from service.api.calls import Call
from service.errors import Unavailable, Unusable

ONE_FILE = "A form must hold one field, `file`. Options such as `name` go in the query."
PREFIX = "clinlogit-upload-"
SWEEP_SECONDS = 10
STALE_SECONDS = 120

_in_use: set[Path] = set()


@asynccontextmanager
async def received_file(call: Call) -> AsyncIterator[Path]:
    """The file, in a folder that only this user can open and that goes when the block ends."""
    kind, options = parse_options_header(call.headers.get("content-type"))
    with ExitStack() as until_done:
        try:
            path = (
                Path(until_done.enter_context(TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True))) / "upload"
            )
            _in_use.add(path.parent)
            until_done.callback(_in_use.remove, path.parent)
            with path.open("wb") as file:
                if kind == b"multipart/form-data":
                    await _copy_field(call, options.get(b"boundary", b""), file)
                else:
                    async for chunk in call.stream():
                        file.write(chunk)
        except OSError as error:
            raise Unavailable("disk_full", "The server has no room for the upload. Nothing was stored.") from error
        yield path


async def sweep_uploads() -> None:
    """Remove what a killed server left. A live one keeps its folders fresh."""
    while True:
        await asyncio.to_thread(_sweep, list(_in_use))
        await asyncio.sleep(SWEEP_SECONDS)


def _sweep(in_use: list[Path]) -> None:
    for folder in in_use:
        with suppress(OSError):
            os.utime(folder)
    with suppress(OSError):
        for folder in Path(gettempdir()).glob(f"{PREFIX}*"):
            if time.time() - folder.lstat().st_mtime > STALE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


async def _copy_field(call: Call, boundary: bytes, file: BinaryIO) -> None:
    events = list[str]()

    def begin() -> None:
        if events:
            raise Unusable("bad_form", ONE_FILE)
        events.append("begun")

    def write(data: bytes, start: int, end: int) -> None:
        file.write(memoryview(data)[start:end])

    try:
        parser = MultipartParser(
            boundary, {"on_part_begin": begin, "on_part_data": write, "on_end": lambda: events.append("ended")}
        )
        async for chunk in call.stream():
            parser.write(chunk)
    except FormParserError as error:
        raise Unusable("bad_form", "The multipart form is malformed.") from error
    if events != ["begun", "ended"]:
        raise Unusable("bad_form", f"The form is empty or cut short. {ONE_FILE}")
