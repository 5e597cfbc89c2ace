"""Keep a result from describing fewer than ten patients, whether outright or by subtracting one figure from another."""

import numpy as np

from service.settings import SMALLEST_GROUP
from service.stats.arrays import Bools, Ints

FIRST_ROWS = 1000
"""So many rows nearly always settle whether there are ten patients, which saves sorting the rest."""


def is_large_enough(n_rows: int, patients: Ints | None) -> bool:
    """Whether rows are those of at least ten patients. `patients` is (n_rows,), or None for one row each."""
    if patients is None or n_rows < SMALLEST_GROUP:
        return n_rows >= SMALLEST_GROUP
    return any(len(np.unique(some)) >= SMALLEST_GROUP for some in (patients[:FIRST_ROWS], patients))


def patient_counts(groups: Ints, n_groups: int, patients: Ints | None) -> Ints:
    """(n_groups,): the patients who have a row in each group. `groups` is (n,), numbered from 0."""
    if patients is not None:
        groups = np.unique(patients * n_groups + groups) % n_groups
    return np.bincount(groups, minlength=n_groups)


def hidden_groups(groups: Ints, n_groups: int, patients: Ints | None, strata: Bools | None = None) -> Bools:
    """(n_groups,): the groups whose figures must not be shown beside those of all the rows.

    They are those of 1 to 9 patients and, while these have fewer than ten together, the smallest of the rest.
    With `strata` (n,), such as the outcome, figures are shown in each of two strata, and the rule holds in each.
    """
    n_strata = 1 if strata is None else 2
    cells = groups if strata is None else 2 * groups + strata
    sizes = patient_counts(cells, n_groups * n_strata, patients).reshape(n_groups, n_strata)
    hidden: Bools = np.asarray(_is_small(sizes).any(axis=1))
    while hidden.any():
        rows = hidden[groups]
        together = patient_counts(cells[rows] % n_strata, n_strata, None if patients is None else patients[rows])
        would_help = np.flatnonzero(~hidden & sizes[:, _is_small(together)].any(axis=1))
        if not len(would_help):
            break
        hidden[would_help[sizes[would_help].sum(axis=1).argmin()]] = True
    return hidden


def _is_small(counts: Ints) -> Bools:
    return (counts > 0) & (counts < SMALLEST_GROUP)
