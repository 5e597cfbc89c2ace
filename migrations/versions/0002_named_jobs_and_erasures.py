"""Bring the first release's database up to date. Each step is one function.

On SQLite, `batch_alter_table` drops the table that it copies, and that deletes every row that refers to it.
Use `add_column` and `drop_column`, which alter a table in place.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

OPERATION_NAMES = {
    "service.operations.models:train_model": "train",
    "service.operations.models:recalibrate_model": "recalibrate",
    "service.operations.evaluations:evaluate_model": "evaluate",
    "service.operations.understanding:compare_model": "compare",
    "service.operations.simulating:simulate_dataset": "simulate_dataset",
    "service.operations.simulating:simulate_study": "simulate_study",
}

jobs = sa.table("jobs", sa.column("id"), sa.column("status"))
job_contents = sa.table(
    "job_contents",
    sa.column("job"),
    sa.column("dataset"),
    sa.column("operation"),
    sa.column("request", sa.LargeBinary),
    sa.column("discloses"),
)


def upgrade() -> None:
    _name_operations()
    _take_queued_data_as_is()
    _audit_reads_of_stored_answers()
    _track_erasures()


def _name_operations() -> None:
    for path, name in OPERATION_NAMES.items():
        op.execute(job_contents.update().filter_by(operation=path).values(operation=name))


def _take_queued_data_as_is() -> None:
    """These jobs were accepted before the service asked about doubtful data, and nobody is there to answer.

    A stored request spells out every field, so it keeps the `method` and `missing` that were then the defaults.
    """
    unfinished = sa.select(jobs.c.id).where(jobs.c.status.in_(["queued", "running"]))
    query = sa.select(*job_contents.c["job", "operation", "request"]).where(job_contents.c.job.in_(unfinished))
    for job, operation, stored in op.get_bind().execute(query).all():
        request = json.loads(stored)
        if operation in ("train", "recalibrate") or (operation == "evaluate" and request["method"] == "external"):
            changed = json.dumps(request | {"as_is": True}).encode()
            op.execute(job_contents.update().filter_by(job=job).values(request=changed))


def _audit_reads_of_stored_answers() -> None:
    """The first release's errors may quote a dataset's cells, and its results may describe single patients."""
    op.execute(job_contents.update().filter_by(discloses=None).values(discloses=job_contents.c.dataset))


def _track_erasures() -> None:
    op.create_table("pending_erasures", sa.Column("id", sa.String, primary_key=True))
