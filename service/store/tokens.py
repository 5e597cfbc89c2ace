"""Signed tokens that have been used. Every server knows them, so none can be replayed at another."""

import time

import sqlalchemy as sa

from service.store.database import Database
from service.store.tables import used_tokens

USE = sa.text(
    "INSERT INTO used_tokens (digest, expires) VALUES (:digest, :expires) ON CONFLICT DO NOTHING RETURNING digest"
)
FORGET = used_tokens.delete().where(used_tokens.c.expires < sa.bindparam("now"))


def is_first_use(database: Database, digest: str, expires: float) -> bool:
    with database.bookkeeping() as connection:
        is_first = connection.execute(USE, {"digest": digest, "expires": expires}).first() is not None
        connection.execute(FORGET, {"now": time.time()})
    return is_first
