"""Read a stored result of many megabytes. These run in a process for large bodies, though they have no body."""

from service.operations.context import Context
from service.store.evaluations import find_evaluation
from service.store.jobs import find_job


def read_long_evaluation(context: Context, body: bytes, evaluation: str) -> object:
    return find_evaluation(context.database, evaluation)


def read_long_job(context: Context, body: bytes, job: str) -> object:
    return find_job(context.database, job)
