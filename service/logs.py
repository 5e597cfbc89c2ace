"""Logs that hold no patient's value and no key: one JSON object a line, on standard error."""

import logging
import os
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

from service.errors import ServiceError

log = logging.getLogger("clinlogit")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {"logger": record.name, "message": record.getMessage().strip()}
        if request_id.get():
            fields["request_id"] = request_id.get()
        if record.exc_info and (failure := record.exc_info[1]):
            # Where it arose, but not its message, which may quote a value.
            frames = traceback.extract_tb(failure.__traceback__)
            fields["error"] = type(failure).__qualname__
            fields["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        write_log(log_line(record.levelname.lower(), fields))


def configure_logs() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_Handler()])
    # A library's warning may quote what it was given, so only its kind and place are logged.
    warnings.showwarning = lambda _, kind, file, line, *__: log.warning("%s at %s:%d", kind.__name__, file, line)
    # Python would print an uncaught error as plain text, with its message.
    sys.excepthook = lambda _, failure, __: log_failure(failure)
    threading.excepthook = sys.unraisablehook = _log_uncaught
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    for name in (log.name, "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)


def _log_uncaught(uncaught: "threading.ExceptHookArgs | sys.UnraisableHookArgs") -> None:
    if uncaught.exc_value and not isinstance(uncaught.exc_value, SystemExit):
        log_failure(uncaught.exc_value)


def log_line(level: str, fields: dict[str, object]) -> bytes:
    entry = {"time": datetime.now(UTC), "level": level, **fields}
    return orjson.dumps(entry, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)


def write_log(lines: bytes) -> None:
    with suppress(OSError):  # A full disk must not stop predictions.
        os.write(2, lines)


def log_failure(failure: BaseException) -> ServiceError:
    """Log an unforeseen error. Gives the caller's error."""
    log.error("An unforeseen error.", exc_info=failure)
    return ServiceError("internal_error", "The service failed. Its log says where.")
