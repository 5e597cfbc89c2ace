"""The `clinlogit` command."""

import argparse
import os
import sys

from pydantic import ValidationError

from service.errors import Unavailable
from service.settings import Settings


def main() -> None:
    arguments = _parser().parse_args()
    os.umask(0o077)  # The database, the key and uploads are for their owner alone.
    # Cores go to requests and folds: threads inside one matrix product made these shapes slower.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        settings = Settings()
    except ValidationError as invalid:
        sys.exit("\n".join(f"CLINLOGIT_{str(error['loc'][0]).upper()}: {error['msg']}" for error in invalid.errors()))
    try:
        arguments.command(arguments, settings)
    except Unavailable as error:
        sys.exit(f"The database cannot be used: {getattr(error.__cause__, 'orig', error.detail)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="clinlogit", description="Train, validate and serve clinical risk models.")
    commands = parser.add_subparsers(required=True, metavar="command")
    serve = commands.add_parser("serve", help="migrate the database, then serve")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--workers", type=int, default=1, help="server processes (default: 1)")
    serve.set_defaults(command=_serve)
    return parser


def _serve(arguments: argparse.Namespace, settings: Settings) -> None:
    import uvicorn

    from service.api.keys import KEY_FILE, admin_key
    from service.store.database import Database
    from service.store.migrating import migrate

    database = Database(settings)
    migrate(database)
    database.engine.dispose()
    admin_key(settings)
    if settings.admin_key is None:
        print(f"The admin key is in {settings.data_dir / KEY_FILE}", file=sys.stderr)
    uvicorn.run(
        "service.app:create_app",
        factory=True,
        host=arguments.host,
        port=arguments.port,
        workers=arguments.workers,
        access_log=False,  # A URL may name a subject.
        server_header=False,
        ws="none",
    )
