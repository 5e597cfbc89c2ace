"""Read from the FHIR server that a hook names, if it is on the list."""

import ssl
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import orjson

from service.errors import Incomplete, shown
from service.fhir.elements import Element, text
from service.fhir.hooks import Hook
from service.fhir.resources import MEDIA_TYPE
from service.settings import Settings

if TYPE_CHECKING:
    import httpx


class OverBudget(Exception):
    """The server's answers are within the limit, but more than this process may spend its time on."""


class FhirClient:
    """Nothing outside the server's base URL is called, and no redirect is followed.

    Past `budget` bytes in all it raises `OverBudget`.
    """

    def __init__(self, hook: Hook, settings: Settings, budget: int) -> None:
        self.base = (hook.fhir_server or "").rstrip("/")
        self._is_listed = self.base in [listed.rstrip("/") for listed in settings.fhir_servers]
        self._n_bytes, self._most_bytes, self._budget = 0, settings.max_json_bytes, budget
        self._authorization = hook.fhir_authorization
        self._client: httpx.AsyncClient | None = None

    async def get(self, url: str, key: str, kinds: tuple[str, ...] = ("Bundle",)) -> Element:
        """The resource at a URL, which may be relative to the base. `key` names it in a refusal."""
        url = url if "://" in url.partition("?")[0] else f"{self.base}/{url}"
        if not self._is_listed:
            cause = "its `fhirServer` is not in CLINLOGIT_FHIR_SERVERS" if self.base else "it names no `fhirServer`"
            raise unobtainable(f"The call's prefetch lacks all or part of {shown(key)}, and {cause}.")
        if not self._holds(url):
            raise unobtainable(f"The next page of {shown(key)} is not on the FHIR server.")
        try:
            resource: Element = orjson.loads(await self._fetch(url, key))
        except orjson.JSONDecodeError as error:
            raise unobtainable(f"The FHIR server's answer for {shown(key)} is not JSON.") from error
        if text(resource, "resourceType") not in kinds:
            raise unobtainable(f"The FHIR server's answer for {shown(key)} is not a {kinds[-1]}.")
        return resource

    async def aclose(self) -> None:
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
                    raise unobtainable(f"The FHIR server answered {response.status_code} for {shown(key)}.")
                async for chunk in response.aiter_bytes():
                    self._n_bytes += len(chunk)
                    if self._n_bytes > self._most_bytes:
                        raise unobtainable("The FHIR server's answers are larger than CLINLOGIT_MAX_JSON_BYTES.")
                    if self._n_bytes > self._budget:
                        raise OverBudget
                    content += chunk
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise unobtainable(
                f"The FHIR server could not be read for {shown(key)}: {type(error).__name__}."
            ) from error
        return content


@cache
def load_libraries() -> None:
    """What a first fetch would load, for a thread to do beforehand."""
    import httpx

    httpx.AsyncHTTPTransport(verify=_certificates())


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


def unobtainable(detail: str) -> Incomplete:
    return Incomplete("data_unobtainable", detail)
