"""Connections and transactions, alike on SQLite and PostgreSQL."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import orjson
import sqlalchemy as sa
from sqlalchemy import exc

from service.errors import Conflict, Unavailable, Unusable
from service.schema import to_json
from service.settings import Settings
from service.store.callers import Caller, caller
from service.store.tables import audit, revision

BUSY_SECONDS = 60
PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
# A database that stops answering is an error within seconds, not a wait without end.
NETWORK = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
# SQLite's FULL and IOERR_WRITE, and PostgreSQL's disk_full.
NO_ROOM = frozenset({13, 778, "53100"})
URL_FORMS = (
    "CLINLOGIT_DATABASE_URL must be sqlite:////path/to/file.db or postgresql://user:password@host/database, "
    "with any @ in the password written as %40."
)


def database_url(settings: Settings) -> sa.URL:
    """An error never quotes the URL, which may hold a password."""
    if settings.database_url is None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return sa.URL.create("sqlite", database=str(settings.data_dir / "clinlogit.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError) as error:
        raise Unusable("bad_database_url", URL_FORMS) from error
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:") and not url.host:
        return url.set(drivername="sqlite")
    # An `@` past the first one means that a piece of the password was taken for something else.
    if url.get_backend_name() in ("postgres", "postgresql") and "@" not in f"{url.host}{url.database}":
        return url.set(drivername="postgresql+psycopg")
    raise Unusable("bad_database_url", URL_FORMS)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = database_url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None} if self.is_sqlite else dict(NETWORK),
            json_serializer=lambda value: to_json(value).decode(),
            json_deserializer=orjson.loads,
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _set_pragmas)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with _translating(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, which is on disk with the caller's audit entry when the block ends."""
        with self.bookkeeping() as connection:
            yield connection
            enter_in_audit(connection, "write", caller.get().resource)

    @contextmanager
    def bookkeeping(self) -> Iterator[sa.Connection]:
        """Like `writing` with no audit entry: for the service's own records, and rows that name their own author."""
        with _translating(), self.engine.begin() as connection:
            if self.is_sqlite:
                # A transaction that reads first and takes the lock later would fail rather than wait for it.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def erasing(self) -> Iterator[sa.Connection]:
        """Like `writing`, and what was deleted does not linger in SQLite's log."""
        with self.writing() as connection:
            yield connection
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def revision(self) -> int:
        with self.reading() as connection:
            return int(connection.execute(sa.select(revision.c.value)).scalar_one())


def announce_change(connection: sa.Connection) -> None:
    """Make every server drop what it holds in memory, once this transaction commits."""
    connection.execute(revision.update().values(value=revision.c.value + 1))


def enter_in_audit(connection: sa.Connection, kind: str, resource: str | None) -> None:
    connection.execute(audit.insert(), audit_entry(caller.get(), kind, resource))


def audit_entry(who: Caller, kind: str, resource: str | None) -> dict[str, str | None]:
    return {"key": who.key, "action": who.action, "request_id": who.request_id, "kind": kind, "resource": resource}


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def _set_pragmas(connection: sqlite3.Connection, _: object) -> None:
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except exc.IntegrityError as error:
        raise Conflict(
            "changed_meanwhile", "Something that this call needs was deleted or changed meanwhile."
        ) from error
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        cause = getattr(error, "orig", None)
        if NO_ROOM & {getattr(cause, "sqlite_errorcode", None), getattr(cause, "sqlstate", None)}:
            raise Unavailable("disk_full", "The database's disk has no room. Nothing was stored.") from error
        raise Unavailable("database_unavailable", "The database cannot be used just now. Try again.") from error
