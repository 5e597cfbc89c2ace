"""Bring the database up to date, while other servers may be trying the same."""

import sqlite3

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from service.errors import Conflict, Unusable, listed, shown
from service.settings import shipped
from service.store.database import Database

MIGRATION_LOCK = 0x636C696E
# The first with RETURNING and DROP COLUMN.
OLDEST_SQLITE = (3, 35)


def migrate(database: Database) -> None:
    if database.is_sqlite:
        _refuse_old_sqlite()
    config = Config()
    config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
    with database.bookkeeping() as connection:
        if not database.is_sqlite:
            _refuse_other_encoding(connection)
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        _refuse_unknown_revision(connection, ScriptDirectory.from_config(config))
        command.upgrade(config, "head")


def _refuse_old_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (".".join(map(str, version)) for version in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        detail = (
            f"This Python uses SQLite {found}, and clinlogit needs {needed} or newer. "
            "Use a newer build of Python, or set CLINLOGIT_DATABASE_URL to a PostgreSQL database."
        )
        raise Unusable("old_sqlite", detail)


def _refuse_other_encoding(connection: sa.Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
    if encoding != "UTF8":
        detail = (
            f"The database's encoding is {encoding}, and clinlogit needs UTF8 to store text in any language. "
            "Make one with `createdb --encoding=UTF8 --template=template0`, and restore any data into it."
        )
        raise Unusable("wrong_encoding", detail)


def _refuse_unknown_revision(connection: sa.Connection, scripts: ScriptDirectory) -> None:
    known = {script.revision for script in scripts.walk_revisions()}
    if unknown := set(MigrationContext.configure(connection).get_current_heads()) - known:
        detail = (
            f"The database is at revision {listed(unknown)}, and this release knows none after {shown(max(known))}. "
            "A newer release migrated it, or it belongs to another program. Upgrade clinlogit. Nothing was changed."
        )
        raise Conflict("unknown_schema", detail)
