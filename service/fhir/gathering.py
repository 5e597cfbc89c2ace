"""A patient's record for a hook: what was prefetched, and the rest from the FHIR server."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import date

from service.errors import Incomplete, Unusable, shown
from service.fhir.binding import Binding, InputSource, ObservationSource, QuestionnaireSource
from service.fhir.bundles import Entry, entries_of, link
from service.fhir.client import FhirClient, OverBudget, unobtainable
from service.fhir.elements import Element, text
from service.fhir.gaps import Gap, gaps_in_pages
from service.fhir.hooks import Hook
from service.fhir.latest import latest_reading
from service.fhir.moments import Moment
from service.fhir.record import PatientRecord
from service.fhir.searches import PATIENT_KEY, ZONE_MARGIN, Search, searches_of
from service.settings import Settings

MOST_SECONDS = 5
MOST_PAGES = 50
TOO_SLOW = f"The FHIR server did not answer within {MOST_SECONDS} seconds."


async def gather_record(binding: Binding, hook: Hook, as_of: Moment, settings: Settings, budget: int) -> PatientRecord:
    """A search that cannot be had in full leaves a gap, which is a 412 once a value depends on it.

    Raises `OverBudget` once it has fetched `budget` bytes.
    """
    deadline = asyncio.get_running_loop().time() + MOST_SECONDS
    try:
        async with aclosing(FhirClient(hook, settings, budget)) as client, asyncio.TaskGroup() as group:
            gatherer = _Gatherer(client, hook, as_of, deadline)
            patient = group.create_task(gatherer.patient())
            searches = [group.create_task(gatherer.search(*own)) for own in searches_of(binding).items()]
    except* (Incomplete, OverBudget) as failures:
        raise failures.exceptions[0] from failures
    results = [task.result() for task in searches]
    # Whatever else the client prefetched proves no absence, but a match in it counts.
    resources = [patient.result(), *(page for pages, _ in results for page in pages), *gatherer.prefetch.values()]
    entries = entries_of(*{id(resource): resource for resource in resources if resource}.values())
    try:
        return PatientRecord(entries, [gap for _, gaps in results for gap in gaps], gatherer.patient_id, client.base)
    except Unusable as error:
        raise unobtainable(error.detail) from error


@dataclass(frozen=True)
class _Gatherer:
    """`deadline` is by the event loop's clock."""

    client: FhirClient
    hook: Hook
    as_of: Moment
    deadline: float

    @property
    def prefetch(self) -> dict[str, Element | None]:
        """None says that the client looked, and there is nothing."""
        return self.hook.prefetch or {}

    @property
    def patient_id(self) -> str:
        return self.hook.context.patient_id

    async def patient(self) -> Element | None:
        kinds, prefetched = ("Bundle", "Patient"), self.prefetch.get(PATIENT_KEY, {})
        if prefetched is None or text(prefetched, "resourceType") in kinds:
            return prefetched
        try:
            async with asyncio.timeout_at(self.deadline):
                return await self.client.get(f"Patient/{self.patient_id}", PATIENT_KEY, kinds)
        except TimeoutError as error:
            raise unobtainable(TOO_SLOW) from error

    async def search(self, search: Search, sources: list[InputSource]) -> tuple[list[Element], list[Gap]]:
        """The pages that could be had, and what they lack."""
        prefetched = self.prefetch.get(search.key, self.prefetch.get(search.undated_key, {}))
        if prefetched is None:
            return [], []
        pages: list[Element] = []
        try:
            async with asyncio.timeout_at(self.deadline):
                pages.append(prefetched if _is_first_page(prefetched) else await self._first_page(search))
                if link(pages[0], "next") and (recent := await self._recent_pages(search, sources, pages[0])):
                    return [pages[0], *recent], gaps_in_pages(recent, search.kind)
                await self._follow(pages, search)
        except (Incomplete, TimeoutError) as error:
            refusal = error if isinstance(error, Incomplete) else unobtainable(TOO_SLOW)
            return pages, [Gap(search.kind, refusal.detail, refusal)]
        return pages, gaps_in_pages(pages, search.kind)

    async def _first_page(self, search: Search, since: date | None = None) -> Element:
        return await self.client.get(search.url(self.patient_id, since or search.earliest(self.as_of.last)), search.key)

    async def _follow(self, pages: list[Element], search: Search) -> None:
        """Add the remaining pages, or raise `Incomplete`."""
        while (url := link(pages[-1], "next")) and len(pages) < MOST_PAGES:
            pages.append(await self.client.get(url, search.key))
        if any(gap.is_cut_short for gap in gaps_in_pages(pages, search.kind)):
            raise unobtainable(f"The search for {shown(search.key)} broke off, or has more than {MOST_PAGES} pages.")

    async def _recent_pages(self, search: Search, sources: list[InputSource], first: Element) -> list[Element]:
        """All that is as new as the values on the first page, which spares reading years of older ones.

        A server may ignore `_sort`, so the first page is not taken to hold the latest: the server is asked again for
        those dates. Empty if that does not find the same values, as the server then has its own idea of a date.
        """
        stand_in = Entry({"resourceType": "Patient", "id": self.patient_id})
        of_kind = (entry for entry in entries_of(first) if entry.kind == search.kind)
        record = PatientRecord([stand_in, *of_kind], [], self.patient_id, self.client.base)
        readings = [
            latest_reading(record, source, self.as_of)
            for source in sources
            if isinstance(source, ObservationSource | QuestionnaireSource)
        ]
        found = {own.entry.reference: own.moment.first for own in readings if own and own.moment}
        if not readings or None in readings or min(found.values()) == date.min:
            return []
        with suppress(Incomplete):
            pages = [await self._first_page(search, min(found.values()) - ZONE_MARGIN)]
            await self._follow(pages, search)
            if found.keys() <= {entry.reference for entry in entries_of(*pages)}:
                return pages
        return []


def _is_first_page(prefetched: Element) -> bool:
    """Whether a prefetched result is whole, or has a link to the rest."""
    if text(prefetched, "resourceType") != "Bundle" or link(prefetched, "previous", "prev"):
        return False
    return bool(link(prefetched, "next")) or not any(gap.is_cut_short for gap in gaps_in_pages([prefetched], None))
