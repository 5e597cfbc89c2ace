"""Notice the jobs of a worker that died, as DBOS does not, and clear out old jobs."""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from service.errors import Unavailable
from service.logs import log
from service.settings import Settings
from service.store.database import Database
from service.store.jobs import fail_job, forget_jobs, heartbeats_of_open_jobs

if TYPE_CHECKING:
    from service.jobs.engine import QueueEngine

SILENT_ROUNDS = 8
CLEARING_SECONDS = 3600
INTERRUPTED = Unavailable("job_interrupted", "The job was interrupted too many times. Send it again.")


class Recovery:
    """Every server and worker checks once a second. Silence is counted in these rounds, so clocks need not agree.

    Taking a live worker for dead does no harm: the job runs twice, and stores its result once.
    """

    def __init__(self, settings: Settings, database: Database) -> None:
        self._database, self._kept_for = database, timedelta(days=settings.keep_jobs_days)
        self._silence = Counter[tuple[str, str, int]]()
        self._next_clearing = time.monotonic()

    def check_jobs(self, engine: "QueueEngine | None") -> bool:
        """Whether any job is unfinished."""
        # A round that fails starts the count again: while the database is down, no heartbeat can be stored.
        silence, self._silence = self._silence, Counter()
        beats = heartbeats_of_open_jobs(self._database)
        if beats and engine:
            self._requeue_silent(engine, beats, silence)
        if time.monotonic() >= self._next_clearing:
            self._next_clearing, ended_before = time.monotonic() + CLEARING_SECONDS, datetime.now(UTC) - self._kept_for
            forget_jobs(self._database, ended_before)
            if engine:
                engine.forget(ended_before)
        return bool(beats)

    def _requeue_silent(
        self, engine: "QueueEngine", beats: dict[str, int], silence: Counter[tuple[str, str, int]]
    ) -> None:
        holders = engine.holders(list(beats))
        for job in beats.keys() - holders.keys():
            fail_job(self._database, job, INTERRUPTED)
        states = [(job, executor, beats[job]) for job, executor in holders.items() if executor]
        self._silence = Counter({state: silence[state] + 1 for state in states})
        for executor in {executor for (_, executor, _), rounds in self._silence.items() if rounds >= SILENT_ROUNDS}:
            log.warning("A worker has gone silent. Its jobs are queued again.")
            engine.recover(executor)
