"""Run a native reader where its crash cannot take the worker with it."""

import os
import re
import subprocess
import sys
from typing import Any, Literal

import orjson

from service.errors import Unusable
from service.settings import MEGABYTE, Limits
from service.tables.formats import native
from service.tables.formats.decoding import undecodable
from service.tables.sizes import check_unpacked, unpacks_too_large

INTERPRETER_BYTES = 256 * MEGABYTE
OUT_OF_MEMORY = re.compile(rb"(?i)memory ?(error|allocation)|allocate memory|cell limit exceeded")
WRONG_ENCODING = re.compile(rb"UnicodeDecodeError|requested encoding|unsupported character set")


def run_native(reader: Literal["sheets", "labelled"], limits: Limits, **arguments: object) -> Any:
    request = {"reader": reader, "memory": limits.max_unpacked_bytes + INTERPRETER_BYTES, "arguments": arguments}
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", native.__name__],
            input=orjson.dumps(request),
            capture_output=True,
            timeout=limits.max_work_seconds,
            # BLAS would claim memory for a thread on every core.
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0"},
        )
    except subprocess.TimeoutExpired as error:
        detail = f"Reading the file took over {limits.max_work_seconds:g} seconds. Save it as CSV or Parquet."
        raise Unusable("too_much_work", detail) from error
    if done.returncode and OUT_OF_MEMORY.search(done.stderr):
        raise unpacks_too_large(limits)
    if b"PasswordError" in done.stderr:
        raise Unusable("unreadable_file", "The workbook has a password. Save a copy without one.")
    if WRONG_ENCODING.search(done.stderr):
        raise undecodable()
    done.check_returncode()
    check_unpacked(len(done.stdout), limits)
    return orjson.loads(done.stdout)
