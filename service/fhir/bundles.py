"""The resources in Bundles, and whether a Bundle is all that a search found."""

import re
from collections.abc import Iterator

from service.fhir.elements import Node, children, text

ID = re.compile(r"[A-Za-z0-9.-]{1,256}")
RESTFUL = re.compile(r"(?:(https?://\S+?)/)?([A-Za-z]+/[A-Za-z0-9.-]+)(?:/_history/[A-Za-z0-9.-]+)?")
LONGEST_URL = 1000
# Some servers cut a search short with no more than a warning.
CUT_SHORT = ("incomplete", "too-costly", "timeout")


class Entry:
    __slots__ = ("kind", "resource", "url")

    def __init__(self, resource: Node, url: str = "") -> None:
        self.resource, self.url, self.kind = resource, url, text(resource, "resourceType")

    @property
    def reference(self) -> str:
        """How to refer to it. Empty if it has neither an id nor a URL."""
        own = text(self.resource, "id")
        return f"{self.kind}/{own}" if ID.fullmatch(own) else self.url

    @property
    def server(self) -> str | None:
        return located(self.url)[0]


def located(reference: str) -> tuple[str | None, str | None]:
    """The server, if the reference is absolute, and `Type/id`."""
    match = RESTFUL.fullmatch(reference[:LONGEST_URL])
    return (match[1], match[2]) if match else (None, None)


def entries_of(*resources: Node) -> Iterator[Entry]:
    """The resources themselves, with Bundles opened, and Bundles in those."""
    waiting = [Entry(resource) for resource in resources]
    while waiting:
        entry = waiting.pop()
        yield entry
        if entry.kind == "Bundle":
            waiting += (
                Entry(resource, text(inner, "fullUrl")[:LONGEST_URL])
                for inner in children(entry.resource, "entry")
                if isinstance(resource := inner.get("resource") or _deleted(inner), dict)
            )


def next_page(bundle: Node) -> str:
    return next((text(link, "url") for link in children(bundle, "link") if link.get("relation") == "next"), "")


def lacks_matches(pages: list[Node]) -> bool:
    """Whether a search found more than these pages hold, or broke off."""
    entries = [entry for page in pages for entry in children(page, "entry")]
    total = pages[0].get("total")
    n_others = sum("search" in entry and text(entry, "search", "mode") in ("include", "outcome") for entry in entries)
    return (
        any(map(_is_failure, entries))
        or bool(next_page(pages[-1]))
        or (isinstance(total, int) and total > len(entries) - n_others)
    )


def reports_failure(resource: object) -> bool:
    issues = children(resource, "issue")
    return bool(issues) and any(
        issue.get("severity") in ("error", "fatal") or issue.get("code") in CUT_SHORT for issue in issues
    )


def _is_failure(entry: Node) -> bool:
    is_refused = "response" in entry and text(entry, "response", "status").startswith(("4", "5"))
    return is_refused or reports_failure(entry.get("resource"))


def _deleted(entry: Node) -> Node | None:
    """A deletion in a history, as a version that retracts the others."""
    local = located(text(entry, "request", "url"))[1]
    if local is None or text(entry, "request", "method") != "DELETE":
        return None
    kind, own = local.split("/")
    return {"resourceType": kind, "id": own, "status": "entered-in-error"}
