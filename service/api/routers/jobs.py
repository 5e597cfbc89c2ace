"""Follow, cancel and delete jobs."""

from typing import Annotated

from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from service.api.calls import JSON, Call, answer
from service.api.routing import Needs, guarded_router
from service.operations.long_results import read_long_job
from service.store import jobs
from service.store.jobs import Job, JobEntry, JobQuery
from service.store.paging import Page
from service.store.pieces import has_several_pieces
from service.store.tables import job_answer_pieces

router = guarded_router("Operate")
deleting = guarded_router("Delete")


@router.get("/jobs", response_model=Page[JobEntry])
@Needs("read")
def list_jobs(call: Call, query: Annotated[JobQuery, Query()]) -> Response:
    """The calls that were sent with `Prefer: respond-async`."""
    return answer(jobs.list_jobs(call.services.database, query))


@router.get("/jobs/{job}", response_model=Job)
@Needs("read")
async def read_job(call: Call, job: str) -> Response:
    """Its progress from 0 to 1, and in the end its result or error."""
    database = call.services.database
    if await run_in_threadpool(has_several_pieces, database, job_answer_pieces, job=job):
        return (await call.offload_answer(read_long_job, job=job)).response(200, JSON)
    return answer(await run_in_threadpool(jobs.find_job, database, job))


@router.post("/jobs/{job}/cancel", response_model=Job)
@Needs("train")
async def cancel_job(call: Call, job: str) -> Response:
    """Stop a job that has not ended. It stores nothing."""
    await run_in_threadpool(jobs.cancel_job, call.services.database, job)
    return await read_job(call, job)


@deleting.delete("/jobs/{job}", status_code=204)
@Needs("train")
def delete_job(call: Call, job: str) -> None:
    """Stop it if need be, and erase its copy of the result. A model or evaluation that it made stays."""
    jobs.delete_job(call.services.database, job)
