"""Content that may be too large for one value, as numbered rows.

PostgreSQL sends binary values as text of twice their size, and can neither send nor dump over 1 GB at once.
"""

import sqlalchemy as sa

from service.store.database import Database

PIECE_BYTES = 2**23


def save_pieces(connection: sa.Connection, table: sa.Table, content: bytes, **owners: str) -> None:
    """The table has the columns `position` and `content`, and those of the owners."""
    for position, start in enumerate(range(0, len(content), PIECE_BYTES)):
        piece = content[start : start + PIECE_BYTES]
        connection.execute(table.insert(), {**owners, "position": position, "content": piece})


def read_pieces(connection: sa.Connection, table: sa.Table, **owners: str) -> bytes:
    """Empty if there are none."""
    return b"".join(connection.scalars(sa.select(table.c.content).filter_by(**owners).order_by(table.c.position)))


def has_several_pieces(database: Database, table: sa.Table, **owners: str) -> bool:
    with database.reading() as connection:
        return connection.scalar(sa.select(table.c.position).filter_by(**owners, position=1)) is not None
