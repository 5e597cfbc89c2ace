"""Jobs: what was asked, how far it is, and how it ended. The queue itself is DBOS's, and holds only ids."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, cast, get_args

import orjson
import sqlalchemy as sa
from typing_extensions import TypedDict

from service.errors import Conflict, NotFound, Problem, ServiceError, Unavailable, Unusable, shown
from service.schema import to_json
from service.store.audit import disclose
from service.store.callers import Caller, caller, concerns
from service.store.database import Database, new_id
from service.store.paging import Page, Paging, page_of
from service.store.pieces import read_pieces, save_pieces
from service.store.tables import job_answer_pieces, job_contents, jobs

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]

IS_OPEN = jobs.c.status.in_(["queued", "running"])
ENTRY = jobs.c["id", "created_at", "key", "action", "status", "progress", "ended_at"]
ERASED = Conflict("inputs_deleted", "The job's dataset or model was deleted, and with it what the job held.")


class JobEntry(TypedDict):
    id: str
    created_at: datetime
    key: str
    action: str
    status: JobStatus
    progress: float
    ended_at: datetime | None


class Job(JobEntry):
    """`result` or `error` is what the direct call would have answered. Both are `erased` with what they tell of."""

    result: NotRequired[dict[str, Any]]
    error: NotRequired[Problem]
    erased: NotRequired[bool]


class JobQuery(Paging):
    status: JobStatus | None = None


@dataclass(frozen=True)
class JobRequest:
    """An operation's stable name, its request as JSON, and who asked."""

    operation: str
    request: bytes
    caller: Caller


class JobDatabase(Database):
    """The database as a job sees it. Its writes commit only with its result, so a second run stores nothing."""

    def __init__(self, database: Database, until: ExitStack) -> None:
        self.engine, self.is_sqlite = database.engine, database.is_sqlite
        self._until = until
        self._transaction: sa.Connection | None = None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        self._transaction = self._transaction or self._until.enter_context(super().bookkeeping())
        with super().writing() as connection:
            yield connection

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with nullcontext(self._transaction) if self._transaction else super().reading() as connection:
            yield connection

    @contextmanager
    def bookkeeping(self) -> Iterator[sa.Connection]:
        with nullcontext(self._transaction) if self._transaction else super().bookkeeping() as connection:
            yield connection


def add_job(
    connection: sa.Connection, asked: JobRequest, dataset: str | None, model: str | None, most_open: int
) -> Job:
    if connection.execute(sa.select(sa.func.count()).where(IS_OPEN)).scalar_one() >= most_open:
        raise Unavailable("busy", f"{most_open} jobs are waiting already. Try again later.")
    who, now = asked.caller, datetime.now(UTC)
    job = Job(
        id=new_id("job"), created_at=now, key=who.key, action=who.action, status="queued", progress=0, ended_at=None
    )
    contents = {"operation": asked.operation, "request": asked.request, "caller": who}
    connection.execute(jobs.insert(), {**job, "beats": 0})
    connection.execute(job_contents.insert(), {"job": job["id"], "dataset": dataset, "model": model, **contents})
    concerns(job["id"])
    return job


def start_job(database: Database, job: str) -> JobRequest | None:
    """None if nothing is left to do."""
    if not record_heartbeat(database, job, 0):
        return None
    with database.reading() as connection:
        query = sa.select(*job_contents.c["operation", "request", "caller"]).filter_by(job=job)
        row = connection.execute(query).first()
    return JobRequest(row.operation, row.request, Caller(**row.caller)) if row else None


def record_heartbeat(database: Database, job: str, progress: float) -> bool:
    """Show that the job is being worked on. False if it is no longer wanted."""
    with database.bookkeeping() as connection:
        if not connection.scalar(sa.select(sa.exists().where(job_contents.c.job == job))):
            _end(connection, job, "failed")
        return _update_open(connection, job, status="running", progress=progress, beats=jobs.c.beats + 1)


def succeed_job(database: Database, job: str, result: bytes) -> None:
    with database.bookkeeping() as connection:
        is_open, who = _end(connection, job, "succeeded", progress=1), caller.get()
        if not (is_open and _save_answer(connection, job, result, discloses=who.disclosed, made=who.resource)):
            raise Conflict("job_ended", "The job ended meanwhile, so this run stores nothing.")


def fail_job(database: Database, job: str, error: ServiceError) -> None:
    """A refusal may quote the dataset's cells, so each read of it is audited."""
    quoted = job_contents.c.dataset if isinstance(error, Unusable) else None
    with database.bookkeeping() as connection:
        if _end(connection, job, "failed"):
            _save_answer(connection, job, to_json(error.as_problem()), discloses=quoted)


def cancel_job(database: Database, job: str) -> None:
    with database.writing() as connection:
        _end(connection, job, "cancelled")
        status = connection.scalar(sa.select(jobs.c.status).filter_by(id=job))
        if status is None:
            raise _not_found(job)
        if status != "cancelled":
            raise Conflict("job_ended", f"The job has already {status}.")


def find_job(database: Database, job_id: str) -> Job:
    query = sa.select(*ENTRY, job_contents.c.discloses).select_from(jobs.outerjoin(job_contents))
    with database.reading() as connection:
        row = connection.execute(query.where(jobs.c.id == job_id)).first()
        if row is None:
            raise _not_found(job_id)
        answer = read_pieces(connection, job_answer_pieces, job=job_id) if row.ended_at else b""
    if answer and row.discloses:
        disclose(database, row.discloses)
    job = {str(column.name): getattr(row, column.name) for column in ENTRY}
    if answer:
        job["result" if row.status == "succeeded" else "error"] = orjson.Fragment(answer)
    elif row.status == "succeeded":
        job["erased"] = True
    elif row.status == "failed":
        job |= {"erased": True, "error": ERASED.as_problem()}
    return cast(Job, job)


def list_jobs(database: Database, query: JobQuery) -> Page[JobEntry]:
    entries = sa.select(*ENTRY)
    return page_of(database, entries.filter_by(status=query.status) if query.status else entries, query)


def count_jobs(database: Database) -> dict[str, int]:
    with database.reading() as connection:
        counts = connection.execute(sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)).all()
    return dict.fromkeys(get_args(JobStatus), 0) | {row[0]: row[1] for row in counts}


def heartbeats_of_open_jobs(database: Database) -> dict[str, int]:
    with database.reading() as connection:
        rows = connection.execute(sa.select(jobs.c.id, jobs.c.beats).where(IS_OPEN)).all()
    if rows:
        # No heartbeat is stored while a long write holds SQLite's lock. Waiting here too keeps that from counting.
        with database.bookkeeping():
            pass
    return {row.id: row.beats for row in rows}


def delete_job(database: Database, job: str) -> None:
    with database.erasing() as connection:
        if not connection.execute(jobs.delete().filter_by(id=job)).rowcount:
            raise _not_found(job)


def erase_copy(connection: sa.Connection, made: str) -> None:
    """Of a model or an evaluation, from the job that made it."""
    connection.execute(job_contents.delete().filter_by(made=made))


def forget_jobs(database: Database, ended_before: datetime) -> None:
    with database.bookkeeping() as connection:
        if connection.execute(jobs.delete().where(jobs.c.ended_at < ended_before)).rowcount:
            database.note_erasure(connection)


def _end(connection: sa.Connection, job: str, status: JobStatus, **values: object) -> bool:
    """False if it had ended already."""
    return _update_open(connection, job, status=status, ended_at=datetime.now(UTC), **values)


def _update_open(connection: sa.Connection, job: str, **values: object) -> bool:
    return bool(connection.execute(jobs.update().where(jobs.c.id == job, IS_OPEN).values(**values)).rowcount)


def _save_answer(connection: sa.Connection, job: str, answer: bytes, **contents: object) -> bool:
    """False if the job's contents were erased meanwhile."""
    if not connection.execute(job_contents.update().filter_by(job=job).values(**contents)).rowcount:
        return False
    save_pieces(connection, job_answer_pieces, answer, job=job)
    return True


def _not_found(job: str) -> NotFound:
    return NotFound("job_not_found", f"There is no job {shown(job)}. GET /jobs lists those that exist.")
