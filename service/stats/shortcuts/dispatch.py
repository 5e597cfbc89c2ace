"""The one entry to the resampling shortcuts, and the order of those for backward selection."""

from functools import cached_property, partial

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.cost import development_seconds, pass_seconds
from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import Sample
from service.stats.fit.procedure import Development, Procedure
from service.stats.shortcuts import selection_batch
from service.stats.shortcuts.interface import MANY_SLOW_FOLDS, USE_KFOLD, Budget, Forecast, Shortcuts
from service.stats.shortcuts.one_fit import one_fit_shortcuts
from service.stats.shortcuts.selection_bounds import selected_without_each_row
from service.stats.shortcuts.third_derivative import third_derivative_seconds
from service.stats.splits import Counts

PASSES_PER_MODEL = 5
"""What fitting one model on the path of selection costs, with its bounds."""

UNDECIDED_FOLDS = 300
"""The bounds on selection leave about this many times p²/n of the leave-one-out folds undecided."""


def shortcuts_for(sample: Sample, procedure: Procedure, full: Development, budget: Budget) -> Shortcuts | None:
    """None where every fold needs the plain procedure, as under a tuned penalty or the lasso."""
    if procedure.is_one_fit:
        return one_fit_shortcuts(sample, full.estimate, procedure.estimator, budget)
    if procedure.select and procedure.removable and not procedure.estimator.takes_penalty:
        return _SelectionShortcuts(sample, procedure, full, budget)
    return None


class _SelectionShortcuts(Shortcuts):
    """Backward selection, followed by maximum likelihood or Firth's estimate."""

    def __init__(self, sample: Sample, procedure: Procedure, full: Development, budget: Budget) -> None:
        super().__init__(sample, budget)
        self._procedure, self._full = procedure, full
        self._model_seconds = PASSES_PER_MODEL * pass_seconds(*sample.x.shape)
        self._firth_seconds = development_seconds(Procedure("firth"), len(sample.y), len(full.columns), firth=True)

    @cached_property
    def selected(self) -> list[tuple[Ints, Ints]]:
        if self._sample.needs_sandwich:
            return []
        before_fit = partial(self._budget.reserve, self._model_seconds, USE_KFOLD)
        return selected_without_each_row(self._sample, self._procedure.removable, before_fit)

    def kept_columns(self, counts: Counts) -> Bools:
        return self._batch.select(counts).kept if self.can_refit else super().kept_columns(counts)

    @property
    def can_refit(self) -> bool:
        return self._sample.x.size * self._full.width <= selection_batch.MOST_CELLS

    def refit(self, counts: Counts) -> tuple[Floats, Bools]:
        """Select in one batch, which gives the maximum likelihood estimates too. Firth's are fitted fold by fold."""
        selections = self._batch.select(counts)
        self._budget.finish(len(counts) * self._batch.fold_seconds())
        estimator = self._procedure.estimator
        betas = selections.betas if estimator.is_maximum_likelihood else np.full(selections.betas.shape, np.nan)
        is_firth = np.zeros(len(counts), bool)
        # A separated fold that must be refused stays unanswered, so that the plain procedure says why.
        needs_fit = selections.kept.any(axis=1) & np.isnan(betas[:, 0]) & (not estimator.refuses_separation)
        self._budget.reserve(int(needs_fit.sum()) * self._firth_seconds, MANY_SLOW_FOLDS)
        for fold in np.flatnonzero(needs_fit):
            rows = np.arange(counts.shape[1]).repeat(counts[fold])
            columns = np.flatnonzero(selections.kept[fold])
            found = self._procedure.fit(self._sample.take(rows), columns, self._full)
            betas[fold] = 0
            betas[fold, columns] = found.beta
            is_firth[fold] = found.is_firth
            self._budget.finish(self._firth_seconds)
        return betas, is_firth

    def refit_seconds(self, changed_share: float) -> float:
        return self._batch.fold_seconds()

    def leave_one_out(self) -> tuple[Floats, Bools]:
        logits, is_firth = np.full(len(self._sample.y), np.nan), np.zeros(len(self._sample.y), bool)
        for columns, rows in self.selected:
            part = self._sample.keep(columns)
            found = estimate(part, self._procedure.choice)
            if final := one_fit_shortcuts(part, found, self._procedure.estimator, self._budget):
                logits[rows] = final.leave_out_rows(rows)
                is_firth[rows] = final.is_firth
        return logits, is_firth

    def leave_one_out_forecast(self) -> Forecast:
        if self._sample.needs_sandwich or self._full.estimate.separation is not None:
            return Forecast(n_refits=self._n_patients)
        n_rows, n_columns = self._sample.x.shape
        n_models = len(self._procedure.removable) ** 2 / 2
        seconds = n_models * self._model_seconds + third_derivative_seconds(n_rows, len(self._full.columns))
        n_undecided = min(UNDECIDED_FOLDS * n_columns**2 / n_rows, n_rows)
        return Forecast(seconds + n_undecided * development_seconds(self._procedure, n_rows, n_columns, firth=False))

    @cached_property
    def _batch(self) -> selection_batch.BatchSelection:
        return selection_batch.BatchSelection(self._sample, self._procedure.removable)
