"""On whose behalf code is running. It follows a call into threads, pool processes and jobs."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

from service.errors import Forbidden

Scope = Literal["predict", "metrics", "read", "train", "admin"]

INCLUDED_IN: dict[Scope, set[Scope]] = {
    "predict": {"predict", "admin"},
    "metrics": {"metrics", "read", "train", "admin"},
    "read": {"read", "train", "admin"},
    "train": {"train", "admin"},
    "admin": {"admin"},
}


@dataclass(slots=True)
class Caller:
    """`key` is the key's name, `action` the route's, and `resource` the id of what the call is about.

    `opened` lists the datasets whose cells the call has loaded, and `disclosed` is what it was audited as reading.
    """

    key: str
    scopes: list[Scope]
    action: str
    request_id: str | None = None
    resource: str | None = None
    disclosed: str | None = None
    opened: list[str] = field(default_factory=list)

    def require(self, scope: Scope) -> None:
        if INCLUDED_IN[scope].isdisjoint(self.scopes):
            raise Forbidden("wrong_scope", f"This needs a key with the scope `{scope}`.")


caller: ContextVar[Caller] = ContextVar("caller")


def concerns(resource: str) -> None:
    """Name what this call is about, for its audit entries. By default that is the id in its path."""
    caller.get().resource = resource
