"""Bring the database up to date, while other servers may be trying the same."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from service.errors import Conflict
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
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            detail = "The database was migrated by a newer release, or by another program. Upgrade clinlogit."
            raise Conflict("unknown_schema", detail) from error
