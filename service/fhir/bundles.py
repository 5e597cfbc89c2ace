"""The resources in Bundles, and those contained in other resources."""

import re
from collections.abc import Iterator

from service.fhir.elements import Element, children, text

ID = re.compile(r"[A-Za-z0-9.-]{1,256}")
RESTFUL = re.compile(r"(?:(https?://\S+?)/)?([A-Za-z]+/[A-Za-z0-9.-]+)(?:/_history/[A-Za-z0-9.-]+)?")
LONGEST_URL = 1000


class Entry:
    """A resource with its `fullUrl`, or else with the entry whose resource contains it."""

    __slots__ = ("container", "kind", "resource", "url")

    def __init__(self, resource: Element, url: str = "", container: "Entry | None" = None) -> None:
        self.resource, self.url, self.container = resource, url, container
        self.kind = text(resource, "resourceType")

    @property
    def reference(self) -> str:
        """How to refer to it. Empty if it has neither an id nor a URL. A contained resource has its container's."""
        if self.container:
            return self.container.reference
        own = text(self.resource, "id")
        return f"{self.kind}/{own}" if ID.fullmatch(own) else self.url

    @property
    def server(self) -> str | None:
        return located((self.container or self).url)[0]

    def contained(self) -> list["Entry"]:
        return [Entry(resource, container=self) for resource in children(self.resource, "contained")]


def located(reference: str) -> tuple[str | None, str | None]:
    """The server, if the reference is absolute, and `Type/id`."""
    match = RESTFUL.fullmatch(reference[:LONGEST_URL])
    return (match[1], match[2]) if match else (None, None)


def entries_of(*resources: Element) -> Iterator[Entry]:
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


def link(bundle: Element, *relations: str) -> str:
    """The URL of the Bundle's link with one of these relations, or an empty string."""
    return next((text(own, "url") for own in children(bundle, "link") if own.get("relation") in relations), "")


def _deleted(entry: Element) -> Element | None:
    """A deletion in a history, as a version that retracts the others."""
    local = located(text(entry, "request", "url"))[1]
    if local is None or text(entry, "request", "method") != "DELETE":
        return None
    kind, own = local.split("/")
    return {"resourceType": kind, "id": own, "status": "entered-in-error"}
