"""Random folds and bootstrap resamples that keep each patient's rows together."""

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.shortcuts.chord import Counts


def stratified_folds(y: Floats, patients: Ints, k: int, repeats: int, rng: np.random.Generator) -> Ints:
    """(repeats, n): each row's fold. Patients are shuffled, ordered by their share of events, and dealt in turn."""
    share = np.bincount(patients, y) / np.bincount(patients)
    stratum = np.ceil(share * 254).astype(np.uint8) + (share == 1)
    folds = np.empty((repeats, len(share)), np.intp)
    for fold in folds:
        shuffled = rng.permutation(len(share))
        fold[shuffled[np.argsort(stratum[shuffled], kind="stable")]] = np.arange(len(share)) % k
    return folds[:, patients]


def bootstrap_counts(y: Floats, patients: Ints, replicates: int, rng: np.random.Generator) -> Counts:
    """Patients drawn with replacement. A draw with only one class cannot be fitted, and is drawn again."""
    n_patients = int(patients.max()) + 1
    counts = np.zeros((replicates, len(y)), np.uint8)
    for count in counts:
        while not 0 < count @ y < count.sum():
            count[:] = np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients)[patients]
    return counts
