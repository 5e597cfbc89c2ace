"""The `clinlogit` command. Each subcommand imports only what it needs."""

import argparse
import asyncio
import gc
import getpass
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, get_args

from pydantic import ValidationError
from pydantic_settings import SettingsError

from service.errors import ServiceError, Unavailable
from service.logs import configure_logs, log
from service.settings import Settings
from service.store.callers import Caller, Scope, caller

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def main() -> None:
    arguments = _parser().parse_args()
    os.umask(0o077)  # The database, the key and uploads are for their owner alone.
    # Cores go to requests and folds: threads inside one matrix product made these shapes slower.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # The pool's processes keep freed blocks for the next step, rather than fault them in again.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**26))
    os.environ.setdefault("POLARS_THP", "1")  # With small pages, faults take longer than parsing a large file.
    configure_logs()
    try:
        settings = Settings()
    except ValidationError as invalid:
        sys.exit("\n".join(f"CLINLOGIT_{str(error['loc'][0]).upper()}: {error['msg']}" for error in invalid.errors()))
    except SettingsError as error:
        sys.exit(f'A list must be written as JSON, such as ["a", "b"]: {error}')
    try:
        if arguments.command is not _check_health:
            with _loading():
                _migrate(settings)
        arguments.command(arguments, settings)
    except ServiceError as error:
        sys.exit(error.detail)
    except OSError as error:
        sys.exit(str(error))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="clinlogit", description="Train, validate and serve clinical risk models.")
    commands = parser.add_subparsers(required=True, metavar="command")
    serve = commands.add_parser("serve", help="migrate the database, then serve")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--workers", type=int, default=1, help="server processes (default: 1)")
    serve.add_argument(
        "--tls-certificate", type=_file, metavar="FILE", help="serve HTTPS with this PEM certificate chain"
    )
    serve.add_argument("--tls-key", type=_file, metavar="FILE", help="its private key")
    serve.set_defaults(command=_serve)
    commands.add_parser("worker", help="run jobs, and serve nothing").set_defaults(command=_work)
    health = commands.add_parser("health", help="fail unless the server named in CLINLOGIT_ADDRESS_FILE answers")
    health.set_defaults(command=_check_health)

    keys = commands.add_parser("keys", help="make, list and revoke keys").add_subparsers(
        required=True, metavar="action"
    )
    create = keys.add_parser("create", help="make a key, and print it this once")
    create.add_argument("name", help="who holds it, as the audit trail will show")
    create.add_argument("--scope", action="append", required=True, choices=get_args(Scope), help="may be repeated")
    create.set_defaults(command=_create_key)
    keys.add_parser("list", help="list the keys' names and scopes").set_defaults(command=_list_keys)
    keys.add_parser("admin", help="print the admin key").set_defaults(command=_print_admin_key)
    revoke = keys.add_parser("revoke", help="stop a key from working")
    revoke.add_argument("name")
    revoke.set_defaults(command=_revoke_key)
    return parser


def _file(path: str) -> str:
    if not os.access(path, os.R_OK):
        raise argparse.ArgumentTypeError(f"{path} cannot be read")
    return path


@contextmanager
def _loading() -> Iterator[None]:
    """Modules last for good. Searching them for garbage would slow the start, and later pause predictions."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _migrate(settings: Settings) -> None:
    from sqlalchemy.exc import DBAPIError

    from service.store.database import Database
    from service.store.migrating import migrate

    database = Database(settings)
    try:
        migrate(database)
    except (Unavailable, DBAPIError) as error:
        reason = str(getattr(error.__cause__, "orig", error.__cause__)).splitlines()[0]
        password = database.engine.url.password
        sys.exit(f"The database cannot be used: {reason.replace(password, '***') if password else reason}")
    database.engine.dispose()


def _serve(arguments: argparse.Namespace, settings: Settings) -> None:
    with _loading():
        import uvicorn

        from service.api.keys import KEY_FILE, admin_key
        from service.api.observing import SHARED_METRICS
        from service.api.workers import forget_dead_workers
        from service.app import create_served_app

    admin_key(settings)
    if settings.admin_key is None:
        log.info("The admin key is in %s", settings.data_dir / KEY_FILE)
    if settings.address_file:
        settings.address_file.write_text(_own_url(arguments))
    with ExitStack() as until_exit:
        if arguments.workers > 1:
            os.environ[SHARED_METRICS] = until_exit.enter_context(TemporaryDirectory(prefix="clinlogit-metrics-"))
            forget_dead_workers()
        factory = _create_worker_app if arguments.workers > 1 else create_served_app
        uvicorn.run(
            f"{factory.__module__}:{factory.__name__}",
            factory=True,
            host=arguments.host,
            port=arguments.port,
            workers=arguments.workers,
            ssl_certfile=arguments.tls_certificate,
            ssl_keyfile=arguments.tls_key,
            timeout_graceful_shutdown=settings.shutdown_seconds,
            timeout_keep_alive=75,  # Longer than a proxy's, so that it never reuses a connection that is closing.
            log_config=None,
            access_log=False,  # A URL may name a subject.
            server_header=False,
            http="service.api.connections:Connection",
            ws="none",
        )


def _create_worker_app() -> "ASGIApp":
    from service.api.workers import stop_with_supervisor
    from service.app import create_served_app

    stop_with_supervisor()
    return create_served_app()


def _own_url(arguments: argparse.Namespace) -> str:
    """Where a process on the same machine reaches this server."""
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(arguments.host, arguments.host)
    scheme = "https" if arguments.tls_certificate else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{arguments.port}"


def _check_health(_: argparse.Namespace, settings: Settings) -> None:
    """The certificate is not checked: it names the public host, and this call sends no key."""
    import httpx

    if settings.address_file is None:
        sys.exit("Set CLINLOGIT_ADDRESS_FILE, for `clinlogit serve` too, which writes its address there.")
    try:
        httpx.get(f"{settings.address_file.read_text()}/health", verify=False, trust_env=False).raise_for_status()
    except httpx.HTTPError as error:
        sys.exit(f"The server does not answer: {error}")


def _work(_: argparse.Namespace, settings: Settings) -> None:
    from service.jobs.durable import Jobs
    from service.jobs.pool import Pool
    from service.operations.names import import_operations
    from service.store.database import Database

    import_operations()

    async def until_stopped() -> None:
        pool, stopped, loop = Pool(settings), asyncio.Event(), asyncio.get_running_loop()
        jobs = Jobs(settings.model_copy(update={"run_jobs": True}), Database(settings), pool)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(stopped.set))
        log.info("The worker has started.")
        await stopped.wait()
        await jobs.close()
        await pool.close()

    asyncio.run(until_stopped())


def _create_key(arguments: argparse.Namespace, settings: Settings) -> None:
    from service.store.database import Database
    from service.store.keys import KeyRequest, create_key

    try:
        request = KeyRequest(name=arguments.name, scopes=arguments.scope)
    except ValidationError as invalid:
        sys.exit(f"name: {invalid.errors()[0]['msg']}")
    _act_as_user("create_key")
    print(create_key(Database(settings), request)["key"])


def _list_keys(_: argparse.Namespace, settings: Settings) -> None:
    from service.store.database import Database
    from service.store.keys import list_keys
    from service.store.paging import Paging

    for key in reversed(list_keys(Database(settings), Paging.model_construct(limit=10**9))["items"]):
        state = f"revoked {key['revoked_at']:%F}" if key["revoked_at"] else f"made {key['created_at']:%F}"
        print(key["name"], ",".join(key["scopes"]), state, sep="\t")


def _print_admin_key(_: argparse.Namespace, settings: Settings) -> None:
    from service.api.keys import admin_key

    print(admin_key(settings))


def _revoke_key(arguments: argparse.Namespace, settings: Settings) -> None:
    from service.store.database import Database
    from service.store.keys import revoke_key

    _act_as_user("revoke_key")
    revoke_key(Database(settings), arguments.name)


def _act_as_user(action: str) -> None:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = "unnamed"
    caller.set(Caller(f"command:{user}", ["admin"], action))
