"""A level that a fold lacks is scored as that fold's row-weighted mean of the other levels."""

from collections.abc import Iterator

import numpy as np

from service.modeling.data.cohort import Cohort
from service.stats.arrays import Floats, Ints
from service.stats.shortcuts.chord import Counts


class UnseenLevels:
    """`witnesses` holds one row of each level, and `lone_rows` those that are their level's only one.

    `axes` carries a fold's coefficients to those of the cohort's sample.
    """

    def __init__(self, cohort: Cohort, axes: Floats) -> None:
        self.cohort, self.axes = cohort, axes
        places = (j for j, predictor in enumerate(cohort.design.predictors) if predictor.type == "category")
        self.codes = {j: cohort.values[j].astype(np.intp) for j in places}
        self.witnesses, self.lone_rows = list[int](), list[int]()
        for codes in self.codes.values():
            _, first, counts = np.unique(codes.astype(np.uint16), return_index=True, return_counts=True)
            self.witnesses += first.tolist()
            self.lone_rows += first[counts == 1].tolist()

    def rescore(self, logits: Floats, betas: Floats, counts: Counts) -> int:
        """Correct `logits` (m, n) in place, and count the folds that needed it."""
        n_folds = 0
        for fold, rows, corrected in self.corrections(betas, counts):
            logits[fold, rows], n_folds = corrected, n_folds + 1
        return n_folds

    def corrections(self, betas: Floats, counts: Counts) -> Iterator[tuple[int, Ints, Floats]]:
        """For each fold that lacks a level: its index, the rows with such a level, and their log-odds."""
        cohort = self.cohort
        for fold in np.flatnonzero(~counts[:, self.witnesses].all(axis=1)):
            weights = counts[fold].astype(float)
            seen = {j: np.bincount(codes, weights) for j, codes in self.codes.items()}
            unseen = {j: totals[self.codes[j]] == 0 for j, totals in seen.items() if not totals.all()}
            if not unseen:
                continue
            rows = np.flatnonzero(np.any(list(unseen.values()), axis=0))
            bases = list(cohort.design.bases(cohort.values_of(rows)))
            for j, marked in unseen.items():
                bases[j] = np.where(marked[rows], seen[j][1:, None] / seen[j].sum(), bases[j])
            terms = cohort.design.combine(bases, len(rows))
            yield int(fold), rows, (self.axes @ betas[fold] / cohort.scale) @ (terms - cohort.centre[:, None])
