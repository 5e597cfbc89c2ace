"""Put an uploaded file on disk as it arrives, whether it is the whole body or a form's field."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from service.api.calls import Call
from service.errors import Unavailable, Unusable

ONE_FILE = "A form must hold one field, `file`. Options such as `name` go in the query."


@asynccontextmanager
async def received_file(call: Call) -> AsyncIterator[Path]:
    """The file, in a folder that only this user can open and that goes when the block ends."""
    kind, options = parse_options_header(call.headers.get("content-type"))
    with TemporaryDirectory(prefix="clinlogit-") as folder:
        path = Path(folder) / "upload"
        try:
            with path.open("wb") as file:
                if kind == b"multipart/form-data":
                    await _copy_field(call, options.get(b"boundary", b""), file)
                else:
                    async for chunk in call.stream():
                        file.write(chunk)
        except OSError as error:
            raise Unavailable("disk_full", "The server has no room for the upload. Nothing was stored.") from error
        yield path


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
