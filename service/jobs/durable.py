"""Accept jobs, and run in the pool those that the queue hands to this process."""

import asyncio
import concurrent.futures
from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy.exc import SQLAlchemyError

from service.errors import ServiceError, Unavailable
from service.jobs.frames import Task
from service.jobs.pool import OperationFunction, Pool, import_path
from service.jobs.recovery import Recovery
from service.logs import log, log_failure, request_id
from service.operations.context import Request, pinned
from service.operations.names import name_of, operation_named
from service.schema import to_json
from service.settings import Settings
from service.store.callers import caller
from service.store.database import Database
from service.store.jobs import Job, JobRequest, add_job, fail_job, record_heartbeat, start_job

if TYPE_CHECKING:
    from service.jobs.engine import QueueEngine

HEARTBEAT_SECONDS = 0.5
ROUND_SECONDS = 1
MOST_DEATHS = 3


class Jobs:
    """The engine is launched when there first is a job, so a server that only predicts never pays for it."""

    def __init__(self, settings: Settings, database: Database, pool: Pool) -> None:
        self._settings, self._database, self._pool = settings, database, pool
        self._loop = asyncio.get_running_loop()
        self._engine: QueueEngine | None = None
        self._launching = asyncio.Lock()
        self._running: dict[concurrent.futures.Future[None], str] = {}
        self._watcher = asyncio.create_task(self._watch_open_jobs())

    async def submit(self, operation: OperationFunction[Request], request: Request) -> Job:
        """The job is on disk when this returns."""
        engine = await self._launched()

        def accept() -> Job:
            fixed, dataset, model = pinned(self._database, request)
            asked = JobRequest(name_of(operation), to_json(fixed), caller.get())
            with self._database.writing() as connection:
                job = add_job(connection, asked, dataset, model, self._settings.max_queued_jobs)
                engine.enqueue(connection, job["id"])
            return job

        job = await asyncio.to_thread(accept)
        engine.wake()
        return job

    async def close(self) -> None:
        """Running jobs get `shutdown_seconds` to end. Another process takes over the rest."""
        async with self._launching:
            self._watcher.cancel()
            engine, self._engine = self._engine, None
        if engine is None:
            return
        await asyncio.to_thread(engine.stop, self._settings.shutdown_seconds if self._running else 0)
        if unfinished := [job for running, job in self._running.copy().items() if running.cancel()]:
            with suppress(SQLAlchemyError):  # Then their silence is noticed instead.
                await asyncio.to_thread(engine.hand_back, unfinished)

    async def _launched(self) -> "QueueEngine":
        async with self._launching:
            self._engine = self._engine or await asyncio.to_thread(self._launch)
            return self._engine

    def _launch(self) -> "QueueEngine":
        from service.jobs.engine import QueueEngine

        with self._database.reading():  # This turns the engine's database errors into ours.
            return QueueEngine(self._settings, self._database, self._perform)

    async def _watch_open_jobs(self) -> None:
        recovery = Recovery(self._settings, self._database)
        while True:
            try:
                if await asyncio.to_thread(recovery.check_jobs, self._engine):
                    await self._launched()
            except Unavailable:
                pass
            except Exception as failure:
                log_failure(failure)
            await asyncio.sleep(ROUND_SECONDS)

    def _perform(self, job: str) -> None:
        """On one of the engine's threads. It returns once the job has ended."""
        running = asyncio.run_coroutine_threadsafe(self._run_to_end(job), self._loop)
        self._running[running] = job
        try:
            running.result()
        except concurrent.futures.CancelledError as stopping:
            raise SystemExit from stopping  # Any ordinary exception would be recorded as the job's end.
        finally:
            del self._running[running]

    async def _run_to_end(self, job: str) -> None:
        deaths, failure = 0, None
        while True:
            try:
                if failure:
                    await asyncio.to_thread(fail_job, self._database, job, failure)
                elif asked := await asyncio.to_thread(start_job, self._database, job):
                    request_id.set(asked.caller.request_id)
                    function = import_path(operation_named(asked.operation))
                    await self._run(job, Task(function, asked.request, asked.caller, job))
                break
            except ServiceError as error:
                deaths += error.code == "process_died"
                passes = error.code == "database_unavailable" or (error.code == "process_died" and deaths < MOST_DEATHS)
                if failure or passes:
                    await asyncio.sleep(ROUND_SECONDS)
                else:
                    failure = error
        log.info("%s has ended%s.", job, f" with {failure.code}" if failure else "")
        self._loop.call_later(0.03, self._wake)  # By then the engine has freed this job's place.

    def _wake(self) -> None:
        if self._engine:
            self._engine.wake()

    async def _run(self, job: str, task: Task) -> None:
        """The process stores the result itself. It is stopped if the job is cancelled or ends elsewhere."""
        shares = [0.0]
        work = asyncio.create_task(self._pool.run(task, shares.append))
        try:
            while not (await asyncio.wait([work], timeout=HEARTBEAT_SECONDS))[0]:
                with suppress(Unavailable):
                    if not await asyncio.to_thread(record_heartbeat, self._database, job, shares[-1]):
                        await asyncio.wait([work], timeout=0.1)  # It may have just ended the job itself.
                        return
            work.result()
        finally:
            work.cancel()
