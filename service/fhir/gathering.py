"""A patient's whole record for a hook: what was prefetched, and the rest from a FHIR server that is on the list."""

import asyncio
import ssl
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import orjson

from service.errors import Incomplete, Unusable, shown
from service.fhir.binding import Binding
from service.fhir.bundles import entries_of, lacks_matches, next_page
from service.fhir.elements import Node, text
from service.fhir.hooks import Hook
from service.fhir.record import Record
from service.fhir.resources import MEDIA_TYPE
from service.fhir.searches import PATIENT_ID, prefetch_templates
from service.settings import Settings

if TYPE_CHECKING:
    import httpx

MOST_SECONDS = 5
MOST_PAGES = 50


async def gather_record(binding: Binding, hook: Hook, settings: Settings) -> Record:
    """Part of a search is never enough: the latest value, or the only Condition, may be in the rest."""
    server, patient_id = Server(hook, settings), hook.context.patient_id
    try:
        async with asyncio.timeout(MOST_SECONDS), asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(_pages(server, hook, key, template.replace(PATIENT_ID, patient_id)))
                for key, template in prefetch_templates(binding).items()
            ]
    except* Incomplete as failures:
        raise failures.exceptions[0] from failures
    except* TimeoutError as failures:
        raise _incomplete(f"The FHIR server did not answer within {MOST_SECONDS} seconds.") from failures
    finally:
        await server.close()
    try:
        return Record(entries_of(*(page for task in tasks for page in task.result())), patient_id, server.base or None)
    except Unusable as error:
        raise _incomplete(error.detail) from error


async def _pages(server: "Server", hook: Hook, key: str, query: str) -> list[Node]:
    prefetched = (hook.prefetch or {}).get(key, {})
    if prefetched is None:  # The client looked, and there is nothing.
        return []
    usable = ("Bundle",) if "?" in query else ("Bundle", "Patient")
    pages = [prefetched] if text(prefetched, "resourceType") in usable else []
    if not pages or (lacks_matches(pages) and not next_page(prefetched)):
        pages = [await server.get(f"{server.base}/{query}", key, usable)]
    while (url := next_page(pages[-1])) and len(pages) < MOST_PAGES:
        pages.append(await server.get(url if "://" in url.partition("?")[0] else f"{server.base}/{url}", key, usable))
    if lacks_matches(pages):
        raise _incomplete(f"The search for {shown(key)} broke off, or has more than {MOST_PAGES} pages.")
    return pages


class Server:
    """The hook's FHIR server. Nothing outside its base URL is called, and no redirect is followed."""

    def __init__(self, hook: Hook, settings: Settings) -> None:
        self.base = (hook.fhir_server or "").rstrip("/")
        self._is_listed = self.base in [listed.rstrip("/") for listed in settings.fhir_servers]
        self._bytes_left = settings.max_json_bytes
        self._authorization = hook.fhir_authorization
        self._client: httpx.AsyncClient | None = None

    async def get(self, url: str, key: str, kinds: tuple[str, ...]) -> Node:
        if not self._is_listed:
            cause = "its `fhirServer` is not in CLINLOGIT_FHIR_SERVERS" if self.base else "it names no `fhirServer`"
            raise _incomplete(f"The call's prefetch lacks all or part of {shown(key)}, and {cause}.")
        if not self._holds(url):
            raise _incomplete(f"The next page of {shown(key)} is not on the FHIR server.")
        try:
            resource: Node = orjson.loads(await self._fetch(url, key))
        except orjson.JSONDecodeError as error:
            raise _incomplete(f"The FHIR server's answer for {shown(key)} is not JSON.") from error
        if text(resource, "resourceType") not in kinds:
            raise _incomplete(f"The FHIR server's answer for {shown(key)} is not a {kinds[-1]}.")
        return resource

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    def _holds(self, url: str) -> bool:
        if not url.startswith((f"{self.base}/", f"{self.base}?")):
            return False
        return not any(part.startswith("..") for part in unquote(urlsplit(url).path).replace("\\", "/").split("/"))

    async def _fetch(self, url: str, key: str) -> bytearray:
        import httpx

        # One client for each hook, so that no cookie passes from one caller to the next.
        self._client = self._client or httpx.AsyncClient(verify=_certificates(), trust_env=False, timeout=None)
        headers, content = {"Accept": MEDIA_TYPE}, bytearray()
        if self._authorization:
            headers["Authorization"] = f"Bearer {self._authorization.access_token}"
        try:
            async with self._client.stream("GET", url, headers=headers) as response:
                if response.status_code != 200:
                    raise _incomplete(f"The FHIR server answered {response.status_code} for {shown(key)}.")
                async for chunk in response.aiter_bytes():
                    self._bytes_left -= len(chunk)
                    if self._bytes_left < 0:
                        raise _incomplete("The FHIR server's answers are larger than CLINLOGIT_MAX_JSON_BYTES.")
                    content += chunk
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _incomplete(f"The FHIR server could not be read for {shown(key)}: {type(error).__name__}.") from error
        return content


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


def _incomplete(detail: str) -> Incomplete:
    return Incomplete("data_unobtainable", detail)
