"""The names under which jobs store their operations. A name outlasts releases, so its function may move or be renamed.

To change a name, or a request's fields, add a migration for the jobs that are queued.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

from service import operations
from service.errors import Conflict

Declared = TypeVar("Declared", bound=Callable[..., Any])

_OPERATIONS: dict[str, Callable[..., Any]] = {}


def job_operation(name: str) -> Callable[[Declared], Declared]:
    """Declare that an operation may run as a job, which stores it under this name."""

    def declare(operation: Declared) -> Declared:
        if _OPERATIONS.setdefault(name, operation) is not operation:
            raise ValueError(f"Two operations are named {name}.")
        return operation

    return declare


def name_of(operation: Callable[..., Any]) -> str:
    return {declared: name for name, declared in _OPERATIONS.items()}[operation]


def operation_named(name: str) -> Callable[..., Any]:
    if name not in _OPERATIONS:
        raise Conflict(
            "unknown_operation", "Another release accepted this job. Run one release throughout, and send it again."
        )
    return _OPERATIONS[name]


def import_operations() -> None:
    """For a process that runs jobs and has no routes, which would have imported the operations."""
    for module in pkgutil.iter_modules(operations.__path__, f"{operations.__name__}."):
        importlib.import_module(module.name)
