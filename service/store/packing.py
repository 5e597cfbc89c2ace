"""A column's cells as few bytes, with nothing lost. Writing them to disk is the slowest part of an upload.

Measurements have few decimals, so most columns are whole numbers once the point is moved. The first byte is the
number of places that it moved, the second the width of a cell, and the rest are the cells, little-endian. The
lowest integer of that width stands for a missing cell. A width of 8 means floats, as they are.
"""

import numpy as np
from numpy.typing import NDArray

MOST_PLACES = 9
JUDGED_CELLS = 1000


def pack(values: NDArray[np.float64]) -> bytes:
    sample = values[:: len(values) // JUDGED_CELLS + 1]
    places = next((places for places in range(MOST_PLACES) if _whole(sample, places) is not None), None)
    if places is None or (whole := _whole(values, places)) is None:
        return b"".join([bytes([0, 8]), np.ascontiguousarray(values, "<f8").data])
    return b"".join([bytes([places, whole.itemsize]), whole.data])


def unpack(packed: bytes) -> NDArray[np.float64]:
    places, width = packed[:2]
    if width == 8:
        return np.frombuffer(packed, "<f8", offset=2).copy()
    whole = np.frombuffer(packed, f"<i{width}", offset=2)
    values: NDArray[np.float64] = whole / 10.0**places
    values[whole == np.iinfo(whole.dtype).min] = np.nan
    return values


def _whole(values: NDArray[np.float64], places: int) -> NDArray[np.integer] | None:
    """None unless dividing gives every value back exactly."""
    largest = float(max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))) * 10.0**places
    width = next((width for width in (1, 2, 4) if largest < 2 ** (8 * width - 1) - 1), None)
    if width is None:
        return None
    moved = values * 10.0**places
    np.rint(moved, out=moved)
    whole = np.fmax(moved, -(2 ** (8 * width - 1)), out=moved).astype(f"<i{width}")
    np.divide(moved, 10.0**places, out=moved)
    return whole if ((moved == values) | np.isnan(values)).all() else None
