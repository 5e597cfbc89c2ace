"""Connections and transactions, alike on SQLite and PostgreSQL."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import exc

from service.errors import Conflict, Unavailable, Unusable
from service.schema import to_json
from service.settings import Settings
from service.store.callers import Caller, caller
from service.store.tables import audit, pending_erasures, revision

BUSY_SECONDS = 60
PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
# The longest that emptying SQLite's log waits for readers, while writers wait for it.
TRUNCATE_MILLISECONDS = 20
POSTGRESQL_OPTIONS = {
    # A machine that stops answering is an error within seconds, not a wait without end.
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "client_encoding": "utf8",
    # Behind PgBouncer, the next transaction may get another session, which lacks a prepared statement.
    "prepare_threshold": None,
}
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
        self.engine = (_sqlite_engine if self.is_sqlite else _postgresql_engine)(
            url,
            hide_parameters=True,
            json_serializer=lambda value: to_json(value).decode(),
            json_deserializer=orjson.loads,
        )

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
            self.note_erasure(connection)
        self.finish_erasures()

    def note_erasure(self, connection: sa.Connection) -> None:
        """In the transaction that deletes, so that the erasure is finished even after a crash."""
        if self.is_sqlite:
            connection.execute(pending_erasures.insert(), {"id": new_id("erasure")})

    def finish_erasures(self) -> None:
        """Empty SQLite's log of what was deleted. While a reader needs the log, this is left to a later call."""
        if not self.is_sqlite:
            return
        with suppress(Unavailable):
            with self.reading() as connection:
                pending = connection.scalars(sa.select(pending_erasures.c.id).limit(500)).all()
                if not (pending and _empty_log(connection)):
                    return
            with self.bookkeeping() as connection:
                connection.execute(pending_erasures.delete().where(pending_erasures.c.id.in_(pending)))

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


def _sqlite_engine(url: sa.URL, **options: Any) -> sa.Engine:
    """Connections are not limited, or writers that wait for the lock would leave none for readers."""
    arguments = {"timeout": BUSY_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=arguments, max_overflow=-1, **options)
    sa.event.listen(engine, "connect", _set_pragmas)
    return engine


def _postgresql_engine(url: sa.URL, **options: Any) -> sa.Engine:
    from service.store.postgresql import Connector  # psycopg is slow to load.

    engine, connector = (
        sa.create_engine(url, connect_args=POSTGRESQL_OPTIONS, pool_pre_ping=True, **options),
        Connector(),
    )
    sa.event.listen(engine, "do_connect", lambda _dialect, _record, _positional, named: connector.connect(named))
    return engine


def _empty_log(connection: sa.Connection) -> bool:
    """False if a reader is in the way. A passive checkpoint finds that out without holding up any writer."""
    is_busy, n_pages, n_copied = connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
    if is_busy or n_copied < n_pages:
        return False
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {TRUNCATE_MILLISECONDS}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")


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
