"""Bring the database up to date, while other servers may be trying the same."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from service.errors import Conflict, listed, shown
from service.settings import shipped
from service.store.database import Database

MIGRATION_LOCK = 0x636C696E


def migrate(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
    with database.bookkeeping() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        _refuse_unknown_revision(connection, ScriptDirectory.from_config(config))
        command.upgrade(config, "head")


def _refuse_unknown_revision(connection: sa.Connection, scripts: ScriptDirectory) -> None:
    known = {script.revision for script in scripts.walk_revisions()}
    if unknown := set(MigrationContext.configure(connection).get_current_heads()) - known:
        detail = (
            f"The database is at revision {listed(unknown)}, and this release knows none after {shown(max(known))}. "
            "A newer release migrated it, or it belongs to another program. Upgrade clinlogit. Nothing was changed."
        )
        raise Conflict("unknown_schema", detail)
