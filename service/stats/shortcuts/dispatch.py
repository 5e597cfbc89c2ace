"""The one entry to the resampling shortcuts. Each answers the folds that it can vouch for, and gives NaN for others."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.cost import development_seconds, nearby_seconds, pass_seconds, series_seconds
from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import Sample
from service.stats.fit.procedure import Development, Procedure
from service.stats.shortcuts.chord import Neighbourhood
from service.stats.shortcuts.firth_chord import FirthNeighbourhood, neighbourhood
from service.stats.shortcuts.selection_loo import selected_without_each_row
from service.stats.shortcuts.series import held_out_logits
from service.stats.splits import Counts, batches
from service.stats.twins import first_twins

USE_KFOLD = 'Use `method: "kfold"`, which needs far fewer fits.'


class Budget(Protocol):
    """Counts estimated seconds of work, and raises where they are too many."""

    def reserve(self, seconds: float, remedy: str) -> None: ...

    def finish(self, seconds: float) -> None: ...


def shortcuts_for(sample: Sample, procedure: Procedure, full: Development, budget: Budget) -> "Shortcuts | None":
    if sample.weights is not None or procedure.choice not in ("auto", "ml", "firth", "ridge"):
        return None
    return Shortcuts(sample, procedure, full, budget) if procedure.is_one_fit or procedure.select else None


class Shortcuts:
    def __init__(self, sample: Sample, procedure: Procedure, full: Development, budget: Budget) -> None:
        self.sample, self.procedure, self.budget = sample, procedure, budget
        self.near = neighbourhood(sample, full.estimate, procedure.choice) if procedure.is_one_fit else None
        self.can_refit = self.near is not None

    @cached_property
    def selected(self) -> list[tuple[Ints, Ints]]:
        if not self.procedure.select or self.sample.patients is not None:
            return []
        before_fit = partial(self.budget.reserve, 5 * pass_seconds(*self.sample.x.shape), USE_KFOLD)
        return selected_without_each_row(self.sample, self.procedure.removable, before_fit)

    def refit_seconds(self, changed_share: float) -> float:
        assert self.near
        return nearby_seconds(self.near, changed_share)

    def leave_one_out_seconds(self) -> float:
        n_rows, n_columns = self.sample.x.shape
        if self.sample.patients is None:
            return series_seconds(n_rows, n_columns)
        each = (
            self.refit_seconds(1 / n_rows)
            if self.near
            else development_seconds(self.procedure, n_rows, n_columns, False)
        )
        return each * int(self.sample.patients.max())

    def refit(self, counts: Counts) -> tuple[Floats, Bools]:
        assert self.near
        betas, settled = self.near.resampled(counts)
        self.budget.finish(len(counts) * self.refit_seconds(float(np.mean(counts[0] != 1))))
        return np.where(settled[:, None], betas, np.nan), settled & isinstance(self.near, FirthNeighbourhood)

    def leave_one_out(self) -> tuple[Floats, Bools]:
        logits, firth = np.full(len(self.sample.y), np.nan), np.zeros(len(self.sample.y), bool)
        for near, rows in self._final_fits() if self.sample.patients is None else ():
            logits[rows], firth[rows] = self._from_nearby(near, rows), isinstance(near, FirthNeighbourhood)
        return logits, firth

    def _final_fits(self) -> Iterator[tuple[Neighbourhood, Ints]]:
        sample, procedure = self.sample, self.procedure
        if self.near:
            yield self.near, np.arange(len(sample.y))
        elif procedure.choice != "ridge":
            for columns, rows in self.selected:
                part = sample.keep(columns)
                if near := neighbourhood(part, estimate(part, procedure.choice), procedure.choice):
                    yield near, rows

    def _from_nearby(self, near: Neighbourhood, rows: Ints) -> Floats:
        x, logits, trusted = near.sample.x, np.full(len(near.q), np.nan), np.zeros(len(near.q), bool)
        each = nearby_seconds(near, 0)
        if (series := series_seconds(*x.shape)) < len(rows) * each:
            self.budget.reserve(series, USE_KFOLD)
            logits, trusted = held_out_logits(near)
            self.budget.finish(series)
        rest = rows[~trusted[rows]]
        twins = first_twins(near.sample, rest)
        distinct = np.unique(twins)
        self.budget.reserve(len(distinct) * each, USE_KFOLD)
        for chosen in batches(distinct, *x.shape):
            betas, settled = near.leaving_out(chosen)
            logits[chosen] = np.where(settled, near.sample.paired_logits(chosen, betas), np.nan)
            self.budget.finish(len(chosen) * each)
        logits[rest] = logits[twins]
        return logits[rows]
