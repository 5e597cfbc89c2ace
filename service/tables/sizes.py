"""The limits on a table, applied by each reader as soon as it knows a size."""

import polars as pl

from service.errors import TooLarge, Unusable
from service.settings import Limits

BYTES_PER_CELL = 8
# The longest line of text, cell, or list of names, in characters. It bounds the size of any one stored value.
LONGEST_TEXT = 2**22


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


def check_lengths(names: list[str], columns: list[pl.Series]) -> None:
    if sum(map(len, names)) > LONGEST_TEXT:
        raise Unusable("cell_too_long", f"The columns' names have over {LONGEST_TEXT:,} characters. Shorten them.")
    for position, series in enumerate(columns, 1):
        # Bytes are quicker to count, and never fewer than characters.
        may_be_long = series.dtype == pl.String and (series.str.len_bytes() > LONGEST_TEXT).any()
        if may_be_long and (series.str.len_chars() > LONGEST_TEXT).any():
            detail = (
                f"A cell in column {position} has over {LONGEST_TEXT:,} characters. Shorten it, or remove the column."
            )
            raise Unusable("cell_too_long", detail)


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
