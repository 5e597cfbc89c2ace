"""Random folds and bootstrap resamples that keep each patient's rows together."""

import numpy as np
from numpy.typing import NDArray

from service.stats.arrays import Floats, Ints

Counts = NDArray[np.uint8]
"""(m, n): how often each of n rows occurs in each of m resamples."""

ROWS_TO_HOLD_OUT = 5000
"""Repeats average away the luck of one split, which matters little once this many rows have been held out."""

MOST_REPEATS = 20


def default_repeats(n_rows: int) -> int:
    """How often k-fold is repeated: 20 times up to 250 rows, falling to once above 2,500."""
    return max(1, min(ROWS_TO_HOLD_OUT // n_rows, MOST_REPEATS))


def stratified_folds(y: Floats, patients: Ints, k: int, repeats: int, rng: np.random.Generator) -> Ints:
    """(repeats, n): each row's fold. Patients are shuffled, ordered by their share of events, and dealt in turn."""
    share = np.bincount(patients, y) / np.bincount(patients)
    # Bytes sort in linear time. Patients with no events, and those with only events, each get a stratum of their own.
    stratum = np.ceil(share * 254).astype(np.uint8) + (share == 1)
    folds = np.empty((repeats, len(share)), np.intp)
    for fold in folds:
        shuffled = rng.permutation(len(share))
        dealing_order = shuffled[np.argsort(stratum[shuffled], kind="stable")]
        fold[dealing_order] = np.arange(len(share)) % k
    return folds[:, patients]


def bootstrap_counts(y: Floats, patients: Ints, replicates: int, rng: np.random.Generator) -> Counts:
    """Patients drawn with replacement. A draw with only one class cannot be fitted, and is drawn again."""
    n_patients = int(patients.max()) + 1
    counts = np.zeros((replicates, len(y)), np.uint8)
    for count in counts:
        while not 0 < count @ y < count.sum():
            drawn = rng.integers(n_patients, size=n_patients)
            count[:] = np.bincount(drawn, minlength=n_patients)[patients]
    return counts


def batches(items: Ints, n_rows: int, n_columns: int) -> list[Ints]:
    """Folds in groups of up to 256, and few enough that a group's log-odds or Hessians take at most 64 MB."""
    size = max(1, min(2**23 // max(n_rows, n_columns**2), 256))
    return [items[start : start + size] for start in range(0, len(items), size)]
