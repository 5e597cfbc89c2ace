"""Send predictions straight to their routes, past FastAPI's middleware and router."""

from collections.abc import Iterable

from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from service.api.routing import GuardedRoute


class DirectDispatch:
    """Middleware that serves the bare POST endpoints among `routes` itself. All else goes on to `app`.

    A route guards itself and renders its own errors, so the layers that are skipped have nothing to add.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        self._routes = [
            own for own in routes if isinstance(own, GuardedRoute) and own.is_bare and own.methods == {"POST"}
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            for route in self._routes:
                if match := route.path_regex.match(scope["path"]):
                    scope["route"], scope["path_params"] = route, match.groupdict()
                    return await route.app(scope, receive, send)
        return await self._app(scope, receive, send)
