"""DBOS Transact as the durable queue, in the service's own database. Every call here blocks."""

import logging
import secrets
from collections.abc import Callable
from datetime import datetime

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from service.settings import Settings
from service.store.database import POSTGRESQL_OPTIONS, Database

APPLICATION = "clinlogit"
QUEUE = "jobs"
WORKFLOW = "job"
# Fixed, as DBOS gives a job only to the version that queued it. The workflow has no steps that could change.
VERSION = "1"
MOST_RECOVERIES = 5
POLL_SECONDS = 0.5


class QueueEngine:
    """Calls `perform` with the id of each job that this process takes. A process can have only one."""

    def __init__(self, settings: Settings, database: Database, perform: Callable[[str], None]) -> None:
        logging.getLogger("dbos").addHandler(logging.NullHandler())  # Else it adds one with its own format.
        self._takes_jobs, serializer = settings.run_jobs, DBOSPortableJSONSerializer()
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": secrets.token_hex(8),
                "system_database_url": database.engine.url.render_as_string(hide_password=False),
                "sys_db_pool_size": 5,
                "db_engine_kwargs": {"connect_args": {} if database.is_sqlite else dict(POSTGRESQL_OPTIONS)},
                "use_listen_notify": False,
                "serializer": serializer,
                "log_level": "WARNING",
            }
        )
        try:
            DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MOST_RECOVERIES)(lambda job: perform(job))
            DBOS.listen_queues([QUEUE] if self._takes_jobs else [])
            DBOS.launch()
            if self._takes_jobs:
                at_once = settings.jobs_at_once or max(1, settings.processes - 1)
                DBOS.register_queue(QUEUE, worker_concurrency=at_once, polling_interval_sec=POLL_SECONDS)
            self._client = DBOSClient(
                system_database_engine=database.engine,
                serializer=serializer,
                application_name=APPLICATION,
                lazy=True,
                retry_connection_errors=False,
            )
        except Exception:
            self.stop(0)
            raise

    def enqueue(self, connection: sa.Connection, job: str) -> None:
        """Within the caller's transaction, so that the job and its place in the queue are stored together."""
        options = EnqueueOptions(workflow_name=WORKFLOW, queue_name=QUEUE, workflow_id=job, app_version=VERSION)
        self._client.enqueue_in_transaction(connection, options, job)

    def wake(self) -> None:
        """Look for a job now. This alone does not block."""
        if self._takes_jobs:
            DBOS.wake_queue(QUEUE)

    def holders(self, jobs: list[str]) -> dict[str, str | None]:
        """The executor of each of these jobs that is in the queue's hands: None while it waits for one."""
        found = DBOS.list_workflows(
            workflow_ids=jobs, status=["ENQUEUED", "PENDING"], load_input=False, load_output=False
        )
        return {each.workflow_id: each.executor_id if each.status == "PENDING" else None for each in found}

    def recover(self, executor: str) -> None:
        """Queue a dead executor's jobs again."""
        DBOS.recover_workflows([executor])
        self.wake()

    def hand_back(self, jobs: list[str]) -> None:
        """After `stop`, queue these again at once. It does not count as a recovery."""
        self._client.resume_workflows(jobs, queue_name=QUEUE)

    def forget(self, ended_before: datetime) -> None:
        while old := DBOS.list_workflows(completed_before=ended_before.isoformat(), load_input=False, limit=500):
            DBOS.delete_workflows([each.workflow_id for each in old])

    def stop(self, patience_seconds: int) -> None:
        """Take no more jobs, and wait that long for those that are running."""
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=patience_seconds)
