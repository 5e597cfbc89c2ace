"""Which version of a resource counts. A history, or searches made at different times, can hold several."""

from collections.abc import Iterator

from service.fhir.bundles import Entry
from service.fhir.elements import statuses, text
from service.fhir.moments import Moment


def current_versions(entries: list[Entry]) -> Iterator[Entry]:
    """Of entries of one type. Versions that cannot be put in order are all kept, unless one of them retracts."""
    by_id: dict[object, list[Entry]] = {}
    for entry in entries:
        by_id.setdefault(text(entry.resource, "id") or entry.url or entry, []).append(entry)
    for namesakes in by_id.values():
        yield from namesakes if len(namesakes) == 1 else _current(namesakes)


def is_retracted(entry: Entry) -> bool:
    if entry.container and is_retracted(entry.container):
        return True
    verification = entry.resource.get("verificationStatus")
    return entry.resource.get("status") in ("entered-in-error", "cancelled") or (
        verification is not None and not statuses(verification).isdisjoint({"entered-in-error", "refuted"})
    )


def _current(namesakes: list[Entry]) -> Iterator[Entry]:
    """Ids are unique within one server only."""
    by_server: dict[str | None, list[Entry]] = {}
    usual = next(filter(None, (entry.server for entry in namesakes)), None)
    for entry in namesakes:
        by_server.setdefault(entry.server or usual, []).append(entry)
    for versions in by_server.values():
        known = [own for own in (list(map(_updated, versions)), list(map(_number, versions))) if None not in own]
        ranks = list(zip(*known, map(is_retracted, versions), strict=True))
        highest = max(ranks)
        yield from (entry for entry, rank in zip(versions, ranks, strict=True) if rank == highest)


def _updated(entry: Entry) -> float | None:
    moment = Moment.read(text(entry.resource, "meta", "lastUpdated"))
    return moment.order if moment else None


def _number(entry: Entry) -> float | None:
    version = text(entry.resource, "meta", "versionId")
    return float(version) if version.isdecimal() else None
