"""A level that a fold lacks is scored as that fold's row-weighted mean of the other levels."""

import numpy as np

from service.modeling.data.cohort import Cohort
from service.stats.arrays import Bools, Floats, Ints
from service.stats.splits import Counts


class UnseenLevels:
    """The cohort's categorical predictors. `axes` carries a fold's coefficients to those of the cohort's sample."""

    def __init__(self, cohort: Cohort, axes: Floats) -> None:
        self._cohort, self._axes = cohort, axes
        places = (j for j, predictor in enumerate(cohort.design.predictors) if predictor.type == "category")
        values = cohort.design.predictor_values(cohort.values)
        self._codes = {j: values[j].astype(np.intp) for j in places}
        self._example_rows = [row for codes in self._codes.values() for row in _row_of_each_level(codes).tolist()]

    def held_by_one_patient(self, patients: Ints) -> Bools:
        """(n,): the rows with a level that no other patient has."""
        marked = np.zeros(len(patients), bool)
        for codes in self._codes.values():
            example_patient = patients[_row_of_each_level(codes)]
            rows_of_others = np.bincount(codes, patients != example_patient[codes])
            marked |= rows_of_others[codes] == 0
        return marked

    def rescore(self, logits: Floats, betas: Floats, counts: Counts) -> Bools:
        """Correct the log-odds (m, n) of m folds with coefficients (m, p) in place. Marks the folds that needed it."""
        corrected = np.zeros(len(counts), bool)
        # A fold that holds an example of every level needs no closer look.
        for fold in np.flatnonzero(~counts[:, self._example_rows].all(axis=1)):
            corrected[fold] = self._rescore_fold(logits[fold], betas[fold], counts[fold])
        return corrected

    def _rescore_fold(self, logits: Floats, beta: Floats, count: Counts) -> bool:
        cohort, sample = self._cohort, self._cohort.sample
        weights = count.astype(float) if sample.weights is None else count * sample.weights
        totals = {j: np.bincount(codes, weights) for j, codes in self._codes.items()}
        unseen = {j: total[self._codes[j]] == 0 for j, total in totals.items() if not total.all()}
        if not unseen:
            return False
        rows = np.flatnonzero(np.any(list(unseen.values()), axis=0))
        bases = list(cohort.design.bases(cohort.values_of(rows)))
        for j, is_unseen in unseen.items():
            shares = totals[j] / totals[j].sum()
            bases[j] = np.where(is_unseen[rows], shares[1:, None], bases[j])
        centred_terms = cohort.design.combine(bases, len(rows)) - cohort.centre[:, None]
        logits[rows] = (self._axes @ beta / cohort.scale) @ centred_terms
        if sample.offset is not None:
            logits[rows] += sample.offset[rows]
        return True


def _row_of_each_level(codes: Ints) -> Ints:
    rows = np.zeros(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows
