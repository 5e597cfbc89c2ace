"""The one bounded pool of processes, where heavy work runs so that it cannot hold up predictions."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from service.errors import Unavailable, error_of
from service.jobs.frames import HEAD, PART_BYTES, FrameKind, Task, frame
from service.operations.context import Context, Request
from service.schema import to_json
from service.settings import Settings
from service.store.callers import caller

OperationFunction = Callable[[Context, Request], object]
Progress = Callable[[float], None]
Write = Callable[[bytes], None]

IDLE_SECONDS = 300
NICENESS = 10


def task_of(operation: OperationFunction[Request], request: Request) -> Task:
    return Task(import_path(operation), to_json(request), caller.get())


def import_path(operation: Callable[..., Any]) -> str:
    """With this a process imports only what the operation needs. It is never stored."""
    return f"{operation.__module__}:{operation.__name__}"


class Pool:
    """Processes start when needed and leave when idle. One that dies takes only its own request with it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._places = asyncio.Semaphore(settings.processes)
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self.n_admitted = 0

    async def run(self, task: Task, progress: Progress | None = None, write: Write | None = None) -> None:
        """Give `write` the result in parts: JSON, unless the operation gives bytes. Cancelling stops the work."""
        # The queue bounds the jobs.
        if not task.job and self.n_admitted >= self._settings.processes + self._settings.max_waiting:
            raise Unavailable("busy", "The service is busy with other work. Try again shortly.")
        self.n_admitted += 1
        try:
            async with self._places:
                kind, content = await self._run(task, progress, write)
        finally:
            self.n_admitted -= 1
        if kind == FrameKind.ERROR:
            raise error_of(*orjson.loads(content))

    async def close(self) -> None:
        for process in list(self._idle):
            self._retire(process)
            await process.wait()

    async def _run(self, task: Task, progress: Progress | None, write: Write | None) -> tuple[int, bytes]:
        process = await self._take()
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.writelines(frame(FrameKind.TASK, to_json([task.function, task.caller, task.job])))
            process.stdin.writelines(frame(FrameKind.REQUEST, task.request))
            process.stdin.writelines(frame(FrameKind.BODY, *task.body))
            while True:
                kind, size = HEAD.unpack(await process.stdout.readexactly(HEAD.size))
                content = await process.stdout.readexactly(size)
                if kind in (FrameKind.DONE, FrameKind.ERROR):
                    break
                if kind == FrameKind.PROGRESS and progress:
                    progress(float(content))
                if kind == FrameKind.PART and write:
                    write(content)
        except (asyncio.IncompleteReadError, ConnectionError, RuntimeError) as error:  # The last is uvloop's.
            detail = "The process doing this work stopped, perhaps for lack of memory. Try again, or with less data."
            raise Unavailable("process_died", detail) from error
        except BaseException:
            self._retire(process)
            raise
        self._idle[process] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, process)
        return kind, content

    async def _take(self) -> Process:
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.returncode is None:
                return process
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", "service.jobs.process", stdin=PIPE, stdout=PIPE, limit=PART_BYTES
        )
        assert process.stdin
        if sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, process.pid, min(os.nice(0) + NICENESS, 19))
        url = self._settings.database_url
        secrets = {"database_url": url and url.get_secret_value(), "admin_key": None}
        process.stdin.writelines(frame(FrameKind.SETTINGS, to_json(self._settings.model_dump(mode="json") | secrets)))
        return process

    def _retire(self, process: Process) -> None:
        if timer := self._idle.pop(process, None):
            timer.cancel()
        with suppress(ProcessLookupError):
            process.kill()
