"""The shortcuts for a procedure that is one smooth maximum, in their order: a series, then refits in batches."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.cost import chord_seconds, pass_seconds
from service.stats.fit.interface import Estimate, Estimator
from service.stats.fit.likelihood import Sample
from service.stats.shortcuts import chord, firth_chord, firth_series, patient_series, series
from service.stats.shortcuts.firth_reference import FirthReference
from service.stats.shortcuts.interface import CONVERGED, USE_KFOLD, Budget, Forecast, Shortcuts
from service.stats.shortcuts.reference import ReferenceFit
from service.stats.shortcuts.third_derivative import third_derivative_seconds
from service.stats.splits import Counts, batches
from service.stats.twins import first_twins

ROWS_PER_COLUMN = 250
PATIENTS_PER_COLUMN = 150
"""With about this many for each column, the series passes nearly all. Its error falls as the cube of that number."""

LEAST_SHARE_PASSING = 0.1
"""Even in a small sample the series passes the rows that are fitted best."""

PATIENT_SERIES_PASSES = 15
"""What the series for whole patients costs beyond T, in passes over the rows."""

FEWEST_FOR_PRODUCTS = 16
"""Fewer rows are refitted in less time than it takes to set up the series by products."""


def one_fit_shortcuts(sample: Sample, found: Estimate, chosen: Estimator, budget: Budget) -> "OneFitShortcuts | None":
    """None where they would be no quicker than plain refits, or might end elsewhere."""
    if not found.is_firth:
        reference = ReferenceFit(sample, found.fit, found.penalty)
        return _LikelihoodShortcuts(reference, budget) if found.fit.is_well_conditioned else None
    if sample.x.shape[1] > firth_chord.MOST_COLUMNS:
        return None
    firth = FirthReference.of(sample, found, for_separation=chosen.is_maximum_likelihood)
    return _FirthShortcuts(firth, budget) if firth.fit.is_well_conditioned and firth.shares_peak_with_refits else None


class OneFitShortcuts(Shortcuts):
    """What is the same for every estimator: each fold's fit lies near the reference fit."""

    is_firth: bool

    def __init__(self, reference: ReferenceFit, budget: Budget) -> None:
        super().__init__(reference.sample, budget)
        self._reference = reference
        self._series_seconds = third_derivative_seconds(*reference.sample.x.shape)

    def refit(self, counts: Counts) -> tuple[Floats, Bools]:
        betas = self._refit(counts)
        self._budget.finish(len(counts) * self.refit_seconds(float(np.mean(counts[0] != 1))))
        return betas, np.full(len(counts), self.is_firth)

    def leave_one_out(self) -> tuple[Floats, Bools]:
        rows = np.arange(len(self._sample.y))
        logits = self.leave_out_rows(rows) if self._n_patients == len(rows) else self._leave_out_patients()
        return logits, np.full(len(rows), self.is_firth)

    def leave_one_out_forecast(self) -> Forecast:
        n_rows = len(self._sample.y)
        if self._n_patients < n_rows:
            return self._patients_forecast()
        row_by_row = n_rows * self._row_seconds()
        if self._series_pays(n_rows):
            return Forecast(self._series_seconds, self._share_failing(n_rows, ROWS_PER_COLUMN) * row_by_row)
        linear = min(self._series_seconds, row_by_row)
        return Forecast(linear, row_by_row - linear)

    def leave_out_rows(self, rows: Ints) -> Floats:
        """Each row's log-odds without it: from the series for all rows if that pays, and the rest row by row."""
        logits = np.full(len(self._sample.y), np.nan)
        n_distinct = len(np.unique(self._reference.eta[rows]))
        if series.is_expandable(self._reference) and self._series_pays(n_distinct):
            logits = self._spend(self._series_seconds, self._series)
        pending = rows[np.isnan(logits[rows])]
        twins = first_twins(self._sample, pending)
        distinct = np.unique(twins)
        logits[distinct] = self._row_by_row(distinct)
        logits[pending] = logits[twins]
        return logits[rows]

    def _series_pays(self, n_wanted: int) -> bool:
        share_passing = max(1 - self._share_failing(len(self._sample.y), ROWS_PER_COLUMN), LEAST_SHARE_PASSING)
        return self._series_seconds < share_passing * n_wanted * self._row_seconds()

    def _share_failing(self, n_folds: int, needed_per_column: int) -> float:
        return min(needed_per_column * len(self._reference.beta) / n_folds, 1) ** 3

    def _row_by_row(self, rows: Ints) -> Floats:
        each = self.refit_seconds(0)
        self._budget.reserve(len(rows) * each, USE_KFOLD)
        logits = np.empty(len(rows))
        for places in batches(np.arange(len(rows)), *self._sample.x.shape):
            logits[places] = self._sample.paired_logits(rows[places], self._leave_out(rows[places]))
            self._budget.finish(len(places) * each)
        return logits

    def _row_seconds(self) -> float:
        return self.refit_seconds(0)

    def _leave_out_patients(self) -> Floats:
        return np.full(len(self._sample.y), np.nan)

    def _patients_forecast(self) -> Forecast:
        return Forecast(n_refits=self._n_patients)

    def _spend(self, seconds: float, compute: Callable[[], Floats]) -> Floats:
        self._budget.reserve(seconds, USE_KFOLD)
        result = compute()
        self._budget.finish(seconds)
        return result

    @abstractmethod
    def _series(self) -> Floats: ...

    @abstractmethod
    def _refit(self, counts: Counts) -> Floats: ...

    @abstractmethod
    def _leave_out(self, rows: Ints) -> Floats: ...


class _LikelihoodShortcuts(OneFitShortcuts):
    """Maximum likelihood, or ridge with a given penalty."""

    is_firth = False

    def refit_seconds(self, changed_share: float) -> float:
        n_rows, n_columns = self._sample.x.shape
        return chord_seconds(n_rows, n_columns, changed_share)

    def converged_logits(self, rows: Ints) -> Floats:
        if self._n_patients < len(self._sample.y):
            return super().converged_logits(rows)
        return self._sample.paired_logits(rows, chord.leave_out(self._reference, rows, CONVERGED))

    def _series(self) -> Floats:
        return series.by_tensor(self._reference)

    def _refit(self, counts: Counts) -> Floats:
        return chord.refit(self._reference, counts)

    def _leave_out(self, rows: Ints) -> Floats:
        return chord.leave_out(self._reference, rows)

    def _row_seconds(self) -> float:
        return series.by_products_seconds(*self._sample.x.shape)

    def _row_by_row(self, rows: Ints) -> Floats:
        """First the series with its sums taken in full, for the rows that are likely to pass. The rest are refitted."""
        logits = np.full(len(rows), np.nan)
        reference = self._reference
        tried = np.flatnonzero(series.is_promising(reference, rows) & series.is_expandable(reference))
        if len(tried) >= FEWEST_FOR_PRODUCTS:
            each = self._row_seconds()
            self._budget.reserve(len(tried) * each, USE_KFOLD)
            logits[tried] = series.by_products(reference, rows[tried], lambda done: self._budget.finish(done * each))
        pending = np.isnan(logits)
        logits[pending] = super()._row_by_row(rows[pending])
        return logits

    def _leave_out_patients(self) -> Floats:
        patients, seconds = self._sample.patients, self._patients_forecast().linear_seconds
        if patients is None or not seconds or not series.is_expandable(self._reference):
            return super()._leave_out_patients()
        return self._spend(seconds, partial(patient_series.held_out_logits, self._reference, patients))

    def _patients_forecast(self) -> Forecast:
        n_rows, n_columns = self._sample.x.shape
        seconds = self._series_seconds + PATIENT_SERIES_PASSES * pass_seconds(n_rows, n_columns)
        if seconds > self._n_patients * self.refit_seconds(1 / self._n_patients):
            return super()._patients_forecast()
        share_failing = self._share_failing(self._n_patients, PATIENTS_PER_COLUMN)
        return Forecast(seconds, n_refits=share_failing * self._n_patients)


class _FirthShortcuts(OneFitShortcuts):
    """Firth's estimate, by choice or because of separation."""

    is_firth = True
    _reference: FirthReference

    def refit_seconds(self, changed_share: float) -> float:
        return firth_chord.fold_seconds(self._reference, changed_share)

    def _series(self) -> Floats:
        return firth_series.held_out_logits(self._reference)

    def _refit(self, counts: Counts) -> Floats:
        return firth_chord.refit(self._reference, counts)

    def _leave_out(self, rows: Ints) -> Floats:
        return firth_chord.leave_out(self._reference, rows)
