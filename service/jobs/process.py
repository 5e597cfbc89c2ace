"""One process of the pool. It runs the operations that arrive on standard input, one at a time."""

import os
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import BinaryIO

import orjson

from service.errors import ServiceError
from service.jobs.frames import HEAD, PART_BYTES, FrameKind, Task, frame
from service.logs import configure_logs, log_failure, request_id
from service.modeling.work import Work
from service.operations.context import Context
from service.schema import parameter_type, to_json
from service.settings import Settings
from service.store.audit import auditing_refusals
from service.store.callers import Caller, caller
from service.store.database import Database
from service.store.jobs import JobDatabase, succeed_job


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # The server decides when work stops.
    threading.Thread(target=_die_with, args=[os.getppid()], daemon=True).start()
    # Whatever a library prints must not land among the frames.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    configure_logs()
    with suppress(EOFError, BrokenPipeError):  # The server is gone.
        _serve(answers)
    os._exit(0)  # An ordinary exit would try to flush the broken pipe.


def _serve(answers: BinaryIO) -> None:
    settings = Settings(**orjson.loads(_receive()))
    database = Database(settings)

    def report(share: float) -> None:
        _send(answers, FrameKind.PROGRESS, to_json(share))

    def write(piece: bytes) -> None:
        for start in range(0, len(piece), PART_BYTES):
            _send(answers, FrameKind.PART, piece[start : start + PART_BYTES])

    while True:
        function, who, job = orjson.loads(_receive())
        task = Task(function, _receive(), Caller(**who), job, [_receive()])
        try:
            answer_task(task, Context(settings, database, Work(settings, report)), write)
            _send(answers, FrameKind.DONE, b"")
        except BrokenPipeError:
            raise
        except Exception as failure:
            error = failure if isinstance(failure, ServiceError) else log_failure(failure)
            _send(answers, FrameKind.ERROR, to_json([error.status, error.code, error.detail, error.extra]))


def answer_task(task: Task, context: Context, write: Callable[[bytes], object]) -> None:
    """Write the result, piece by piece. A job's is stored instead, in one transaction with the operation's writes."""
    caller.set(task.caller)
    request_id.set(task.caller.request_id)
    if task.job is None:
        with auditing_refusals(context.database):
            for piece in _run(task, context):
                write(piece)
        return
    with ExitStack() as transaction:
        database = JobDatabase(context.database, transaction)
        succeed_job(database, task.job, b"".join(_run(task, replace(context, database=database))))


def _run(task: Task, context: Context) -> Iterator[bytes]:
    """An operation gives something to write as JSON, or bytes, or an iterator of bytes."""
    operation = pkgutil.resolve_name(task.function)
    request = parameter_type(operation, "request").validate_python(orjson.loads(task.request))
    result = operation(context, request, *filter(None, task.body))
    return result if isinstance(result, Iterator) else iter([result if isinstance(result, bytes) else to_json(result)])


def _receive() -> bytes:
    _, size = HEAD.unpack(_read(HEAD.size))
    return _read(size)


def _read(size: int) -> bytes:
    content = sys.stdin.buffer.read(size)
    if len(content) < size:
        raise EOFError
    return content


def _send(answers: BinaryIO, kind: FrameKind, content: bytes) -> None:
    answers.writelines(frame(kind, content))
    answers.flush()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    main()
