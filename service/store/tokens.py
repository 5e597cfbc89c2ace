"""Signed tokens that have been used. Every server knows them, so none can be replayed at another."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from service.store.database import Database
from service.store.tables import used_tokens

USE = sa.text(
    "INSERT INTO used_tokens (digest, expires) VALUES (:digest, :expires) ON CONFLICT DO NOTHING RETURNING digest"
)
FORGET = used_tokens.delete().where(used_tokens.c.expires < sa.bindparam("now"))


class TokenUse(NamedTuple):
    """`digest` stands for the issuer and the `jti`. After `expires`, in Unix time, the token is refused anyway."""

    expires: float
    digest: str


def record_uses(database: Database, uses: list[TokenUse]) -> set[str]:
    """The digests of those that no server had recorded."""
    with database.bookkeeping() as connection:
        in_lock_order = sorted(uses, key=lambda use: use.digest)
        new = {use.digest for use in in_lock_order if connection.execute(USE, use._asdict()).first()}
        connection.execute(FORGET, {"now": time.time()})
    return new
