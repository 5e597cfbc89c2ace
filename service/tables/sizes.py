"""The limits on a table, applied by each reader as soon as it knows a size."""

from service.errors import TooLarge, Unusable
from service.settings import Limits

BYTES_PER_CELL = 8


def check_shape(n_rows: int, n_columns: int, limits: Limits) -> None:
    if n_columns > limits.max_columns:
        raise Unusable(
            "too_many_columns",
            f"The file has more than {limits.max_columns:,} columns. Remove some, or raise CLINLOGIT_MAX_COLUMNS.",
        )
    if n_rows > limits.max_rows:
        raise Unusable(
            "too_many_rows",
            f"The file has more than {limits.max_rows:,} rows. Remove some, or raise CLINLOGIT_MAX_ROWS.",
        )
    check_unpacked(n_rows * n_columns * BYTES_PER_CELL, limits)


def most_rows(n_columns: int, limits: Limits) -> int:
    return min(limits.max_rows, limits.max_unpacked_bytes // (n_columns * BYTES_PER_CELL))


def check_unpacked(n_bytes: int, limits: Limits) -> None:
    if n_bytes > limits.max_unpacked_bytes:
        raise unpacks_too_large(limits)


def unpacks_too_large(limits: Limits) -> TooLarge:
    return TooLarge(
        "unpacked_too_large",
        f"The file would unpack to more than {limits.max_unpacked_bytes:,} bytes, with {BYTES_PER_CELL} for each cell, "
        "empty or not. Remove stray cells or unneeded columns, or raise CLINLOGIT_MAX_UNPACKED_BYTES.",
    )
