"""Serve the workbench: static files that hold no data, so they need no key."""

from pathlib import Path

from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from service.reports.policy import REPORT_STYLE

FOLDER = Path(__file__).parent.parent / "workbench"

# Plots and the report are fetched with the key and shown from memory (`blob:`). The report then inherits this policy,
# so its stylesheet and its embedded plots (`data:`) are allowed too. Trusted Types bar `innerHTML` and its like.
POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        f"style-src 'self' {REPORT_STYLE}",
        "img-src 'self' blob: data:",
        "connect-src 'self'",
        "frame-src blob:",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    ]
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Or a browser could mix the modules of two releases.
}


class _ConfinedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def workbench_routes() -> list[BaseRoute]:
    """The redirects are relative, so that they hold behind a proxy that adds a prefix."""
    redirects = [Route(path, lambda _: RedirectResponse("app/"), name="to_workbench") for path in ("/", "/app")]
    return [*redirects, Mount("/app", _ConfinedFiles(directory=FOLDER, html=True), name="workbench")]
