"""Follow, cancel and delete jobs."""

from typing import Annotated

from fastapi import Query, Response

from service.api.calls import Call, answer
from service.api.routing import Needs, guarded_router
from service.store import jobs
from service.store.jobs import Job, JobEntry, JobQuery
from service.store.paging import Page

router = guarded_router("Operate")
deleting = guarded_router("Delete")


@router.get("/jobs", response_model=Page[JobEntry])
@Needs("read")
def list_jobs(call: Call, query: Annotated[JobQuery, Query()]) -> Response:
    """The calls that were sent with `Prefer: respond-async`."""
    return answer(jobs.list_jobs(call.services.database, query))


@router.get("/jobs/{job}", response_model=Job)
@Needs("read")
def read_job(call: Call, job: str) -> Response:
    """Its progress from 0 to 1, and in the end its result or error."""
    return answer(jobs.find_job(call.services.database, job))


@router.post("/jobs/{job}/cancel", response_model=Job)
@Needs("train")
def cancel_job(call: Call, job: str) -> Response:
    """Stop a job that has not ended. It stores nothing."""
    jobs.cancel_job(call.services.database, job)
    return read_job(call, job)


@deleting.delete("/jobs/{job}", status_code=204)
@Needs("train")
def delete_job(call: Call, job: str) -> None:
    """Stop it if need be, and erase its copy of the result. A model or evaluation that it made stays."""
    jobs.delete_job(call.services.database, job)
