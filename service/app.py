"""Wire the service together."""

import asyncio
import gc
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route
from starlette.types import ASGIApp

from service.api.batching import Batcher
from service.api.cache import Cache
from service.api.calls import JSON, Services
from service.api.dispatch import DirectDispatch
from service.api.documentation import DESCRIPTION, TAGS, complete, page_routes
from service.api.keys import admin_key
from service.api.memory import MemoryBudget
from service.api.observing import RequestObserver
from service.api.problems import problem
from service.api.routers import (
    audit,
    cds,
    datasets,
    evaluations,
    exports,
    fhir,
    health,
    inputs,
    jobs,
    keys,
    models,
    outcomes,
    planning,
    predict,
    reports,
    understanding,
    v2,
)
from service.api.uploads import sweep_uploads
from service.api.workbench import workbench_routes
from service.errors import NotFound, WrongMethod
from service.jobs.durable import Jobs
from service.jobs.large_bodies import LargeBodies
from service.jobs.pool import Pool
from service.logs import configure_logs
from service.schema import to_json
from service.settings import Settings
from service.store.database import Database
from service.store.erasures import keep_finishing_erasures
from service.store.keys import digest_of
from service.store.recorder import Recorder

# Routes are tried in this order, so the busiest come first.
ROUTERS = (
    predict.router,
    v2.router,
    fhir.router,
    cds.router,
    inputs.router,
    datasets.router,
    models.router,
    exports.router,
    evaluations.router,
    models.understanding,
    understanding.router,
    planning.router,
    reports.router,
    outcomes.router,
    jobs.router,
    keys.router,
    audit.router,
    health.router,
    outcomes.deleting,
    fhir.deleting,
    jobs.deleting,
    keys.deleting,
    models.deleting,
    datasets.deleting,
)
PREDICTING_ROUTES = [route for own in (predict, v2, fhir, cds) for route in own.router.routes]
ERROR_FORMS = {"fhir": fhir.as_outcome, "cds-services": cds.refusal, "v2": v2.refusal}
OBJECTS_PER_COLLECTION = 20_000
"""With Python's 700, a call of a thousand patients would stop several times to search its own objects for cycles."""
THREAD_TURN_SECONDS = 0.0005
"""A thread that computes keeps the interpreter for this long each time the event loop asks for it back."""


def create_served_app() -> ASGIApp:
    """The app within its middleware, from the inside out. Predictions are answered before they reach FastAPI."""
    settings = Settings()
    stack: ASGIApp = DirectDispatch(create_app(), PREDICTING_ROUTES)
    if origins := settings.cors_origins:
        stack = CORSMiddleware(stack, origins, ["GET", "POST"], ["Authorization", "Content-Type"])
    return RequestObserver(stack, log_requests=settings.log_requests)


def create_app() -> FastAPI:
    configure_logs()
    app = FastAPIOffline(
        title="clinlogit",
        version=version("clinlogit"),
        description=DESCRIPTION,
        openapi_tags=[{"name": tag} for tag in TAGS],
        separate_input_output_schemas=False,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={HTTPException: _no_route},
        lifespan=_lifespan,
    )
    app.router.routes[:0] = [route for router in ROUTERS for route in router.routes]
    app.router.routes += [*page_routes(), *workbench_routes()]
    inferred = app.openapi
    app.openapi = cache(lambda: complete(app, inferred()))  # type: ignore[method-assign]
    app.router.routes.insert(0, Route("/openapi.json", _document_endpoint(app), include_in_schema=False))
    return app


def _document_endpoint(app: FastAPI) -> Callable[[Request], Response]:
    """FastAPI's own would make the OpenAPI document on the event loop, which takes a second. This one uses a thread."""
    document, making = cache(lambda: to_json(app.openapi())), threading.Lock()

    def openapi(_: Request) -> Response:
        with making:
            return Response(document(), media_type=JSON)

    return openapi


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[dict[str, Services]]:
    settings = Settings()
    database, pool = Database(settings), Pool(settings)
    cache = Cache(settings)
    services = Services(
        settings=settings,
        database=database,
        cache=cache,
        batcher=Batcher(),
        recorder=Recorder(database),
        large_bodies=LargeBodies(settings),
        pool=pool,
        jobs=Jobs(settings, database, pool),
        memory=MemoryBudget(settings.max_bytes_in_flight),
        admin_digest=digest_of(admin_key(settings).encode()),
    )
    upkeep = [asyncio.create_task(task) for task in (cache.watch(), sweep_uploads(), keep_finishing_erasures(database))]
    gc.freeze()  # Or every full collection would stop the server to walk all that was imported.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(THREAD_TURN_SECONDS)
    yield {"services": services}
    for task in upkeep:
        task.cancel()
    await services.jobs.close()
    await services.pool.close()
    await services.large_bodies.close()
    database.engine.dispose()


async def _no_route(request: Request, error: HTTPException) -> Response:
    render = ERROR_FORMS.get(request.scope["path"][1:].partition("/")[0], problem)
    if error.status_code != 405:
        return render(NotFound("no_such_path", "There is no such path. /docs lists them all."))
    response = render(WrongMethod("wrong_method", f"This path does not take {request.method}. See /docs."))
    response.headers.update(error.headers or {})
    return response
