"""Every route says what it needs, and is guarded before its body is read."""

import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from fastapi import APIRouter
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from service.api.calls import JSON, Call
from service.api.keys import holder, presented_key, signer
from service.api.problems import problem
from service.api.screening import screen
from service.errors import ServiceError, Unusable
from service.logs import log_failure, request_id
from service.schema import invalid_request
from service.store.callers import Caller, caller

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Right = Literal["nothing", "predict", "metrics", "read", "train", "admin"]

RETRY_SECONDS = "2"
CLIENT_LEFT = 499  # Only the log sees it.
# Path parameters that the audit trail may hold. A subject is not among them.
RESOURCES = frozenset({"dataset", "model", "name", "evaluation", "prediction", "job", "key"})


@dataclass(frozen=True)
class Needs:
    """What a route asks of its callers, as a decorator of its endpoint.

    Every `Database.writing` is audited by itself. A route or operation that answers with patient-level data first calls
    `store.audit.disclose`.
    """

    scope: Right
    basic: bool = False
    """Takes the key by HTTP Basic too, so that a browser can ask for it."""
    upload: bool = False
    """The body may be as long as an uploaded file."""
    job: bool = False
    """Lets `call.run` honour `Prefer: respond-async`."""
    signed: bool = False
    """Lets in a CDS Hooks client with a signed token."""
    render: Callable[[ServiceError], Response] = problem
    """Gives an error the form of the route's protocol."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["needs"] = self
        return endpoint


class GuardedRoute(APIRoute):
    """Checks the key, runs the endpoint, and gives any error its protocol's form.

    A *bare* endpoint is an `async def` whose only parameter is the call. It parses its own request, since FastAPI's
    parsing costs more than a prediction.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.needs: Needs = vars(endpoint)["needs"]
        parameters = list(inspect.signature(endpoint).parameters)
        self.is_bare = inspect.iscoroutinefunction(endpoint) and parameters == ["call"]
        super().__init__(path, endpoint, **options)
        self._serve_by_fastapi, self.app = self.app, self._serve

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """What FastAPI calls for an endpoint that is not bare."""
        handler = super().get_route_handler()

        async def parsed(call: Call) -> Response:
            if "\0" in call.scope["path"] or b"%00" in call.scope["query_string"]:
                raise Unusable("invalid_request", "The URL holds a NUL character.")
            if self.body_field:
                MutableHeaders(scope=call.scope)["content-type"] = JSON
                await screen(call, self.endpoint, self.body_field.name)
            return await handler(call)

        async def guarded(request: Request) -> Response:
            return await self._answer(request.scope.pop("call"), parsed)

        return guarded

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, settings = Call(scope, receive), scope["state"]["services"].settings
        call.most_bytes = settings.max_upload_bytes if self.needs.upload else settings.max_json_bytes
        call.may_be_job = self.needs.job
        try:
            if self.is_bare:
                response = await self._answer(call, self.endpoint)
                await response(scope, receive, send)
            else:
                scope["call"] = call
                await self._serve_by_fastapi(scope, receive, send)
        finally:
            call.release()

    async def _answer(self, call: Call, handler: Callable[[Call], Coroutine[Any, Any, Response]]) -> Response:
        try:
            await self._admit(call)
            return await handler(call)
        except ServiceError as refusal:
            error = refusal.with_traceback(None)  # Else a cycle would keep the body in memory.
        except RequestValidationError as invalid:
            error = invalid_request(invalid.with_traceback(None).errors())
        except ClientDisconnect:
            return Response(status_code=CLIENT_LEFT)
        except Exception as failure:
            error = log_failure(failure)
        call.state.code = error.code
        response = self.needs.render(error)
        if error.status == 401:
            response.headers["WWW-Authenticate"] = 'Basic realm="clinlogit"' if self.needs.basic else "Bearer"
        if error.status == 503:
            response.headers["Retry-After"] = RETRY_SECONDS
        return response

    async def _admit(self, call: Call) -> None:
        """Find who calls, and refuse them if their key lacks the route's scope."""
        resources = [value for name, value in call.scope["path_params"].items() if name in RESOURCES]
        resource = resources[0] if resources else None
        if self.needs.scope == "nothing":
            caller.set(Caller("anonymous", [], self.name, request_id.get(), resource))
            return
        key = presented_key(call.header(b"authorization"), self.needs.basic)
        is_token = self.needs.signed and key.count(".") == 2
        name, scopes = await (signer(call, key) if is_token else holder(call.services, key))
        who = Caller(name, scopes, self.name, request_id.get(), resource)
        call.scope["state"]["key"] = name
        caller.set(who)
        who.require(self.needs.scope)


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=GuardedRoute, generate_unique_id_function=lambda route: route.name)
