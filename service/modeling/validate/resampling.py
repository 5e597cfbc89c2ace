"""One resampler: repeat a model's whole development on parts of its rows, and score the rest."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from service.errors import Unusable
from service.modeling.data.cohort import Cohort
from service.modeling.fit.training import procedure_of
from service.modeling.spec.recipe import Recipe
from service.modeling.validate.unseen import UnseenLevels
from service.modeling.work import Work
from service.stats.arrays import Bools, Floats, Ints
from service.stats.cost import development_seconds, measure_seconds, nearby_seconds, pass_seconds, series_seconds
from service.stats.fit.estimators import estimate
from service.stats.fit.likelihood import Sample, expit
from service.stats.fit.procedure import Procedure
from service.stats.shortcuts.chord import Counts, Neighbourhood
from service.stats.shortcuts.firth_chord import FirthNeighbourhood, neighbourhood
from service.stats.shortcuts.selection_loo import selected_without_each_row
from service.stats.shortcuts.series import ACCURACY, held_out_logits
from service.stats.splits import bootstrap_counts, stratified_folds

BATCH_CELLS = 2**23
LARGEST_BATCH = 256
REPEAT_ROWS = 5000
MOST_REPEATS = 20
REPEAT_SECONDS = 1.0
USE_KFOLD = 'Use `method: "kfold"`, which needs far fewer fits.'


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`logits` is (repeats, n): each row's log-odds from a fit without it."""

    logits: Floats
    tally: Counter[str]


class Resampler:
    """`levels` scores a level that a fold has not seen."""

    def __init__(self, sample: Sample, procedure: Procedure, work: Work, levels: UnseenLevels | None = None) -> None:
        self.sample, self.procedure, self.work, self.levels = sample, procedure, work, levels
        self.patients = np.arange(len(sample.y)) if sample.patients is None else sample.patients
        self.largest_k = min(int(np.count_nonzero(np.bincount(self.patients, y))) for y in (sample.y, 1 - sample.y))
        if self.largest_k < 2:
            raise Unusable("too_few_patients", "Resampling needs at least two patients with each value of the outcome.")
        self.full = procedure.develop(sample)
        found = self.full.estimate
        self.near = neighbourhood(sample, found, procedure.choice) if procedure.is_one_fit else None
        self._slow = development_seconds(procedure, len(sample.y), self.full.width, firth=found.estimator == "firth")

    @classmethod
    def of(cls, cohort: Cohort, recipe: Recipe, work: Work) -> Self:
        is_tangled = recipe.splines and recipe.estimator != "ridge"
        sample, axes = cohort.untangled() if is_tangled else (cohort.sample, np.eye(cohort.design.width))
        return cls(sample, procedure_of(recipe, cohort), work, UnseenLevels(cohort, axes))

    @cached_property
    def logits(self) -> Floats:
        """From the fit to every row."""
        return self.sample.logits(self.full.widen(self.full.estimate.beta))

    @cached_property
    def selected(self) -> list[tuple[Ints, Ints]]:
        """Sets of columns, each with rows without any one of which selection is known to keep just those."""
        if not self.procedure.blocks or self.sample.patients is not None:
            return []
        before_fit = partial(self.work.reserve, 5 * pass_seconds(*self.sample.x.shape), USE_KFOLD)
        return selected_without_each_row(self.sample, self.procedure.blocks, before_fit)

    def leave_one_out(self, threshold: float) -> HeldOut:
        """One patient at a time. Each risk is within 1e-6 of a converged refit, and on its side of the threshold."""
        n_rows, n_patients = len(self.patients), int(self.patients.max()) + 1
        logits, firth, tally = np.full(n_rows, np.nan), np.zeros(n_rows, bool), Counter(n=n_patients)
        if n_patients < n_rows:
            self._hold_out(self.near, self.patients, np.ones(n_patients, int), logits, tally)
            close = np.bincount(self.patients, _is_close(logits, threshold)) > 0
            self._hold_out(None, self.patients, close * int(bool(self.near)), logits, Counter())
            return HeldOut(logits[None], tally)
        for near, rows in self._final_fits():
            logits[rows], firth[rows] = self._from_nearby(near, rows), isinstance(near, FirthNeighbourhood)
        # Only a fully converged fit can tell a tie from a near miss.
        left = np.isnan(logits) | _is_close(logits, threshold)
        left[self.levels.lone_rows if self.levels else []] = True
        tally["firth"] = int(np.count_nonzero(firth & ~left))
        twins = _twins(self.sample, np.flatnonzero(left))
        self._hold_out(None, np.arange(n_rows), np.bincount(twins), logits, tally)
        logits[left] = logits[twins]
        return HeldOut(logits[None], tally)

    def k_fold(self, k: int, repeats: int | None, seed: int, for_auc: bool = False) -> tuple[HeldOut, Ints]:
        """Stratified; also gives each row's fold. Folds that serve only the AUC never refuse under separation."""
        k, n_rows = min(k, self.largest_k), len(self.patients)
        each = self._seconds(self.near, 1 / k)
        affordable = int(REPEAT_SECONDS / (k * each))
        repeats = repeats or max(1, min(REPEAT_ROWS // n_rows, MOST_REPEATS, affordable))
        self.work.reserve(repeats * (k * each + measure_seconds(n_rows)), "Ask for fewer `repeats`, or a smaller `k`.")
        procedure = (
            replace(self.procedure, choice="auto") if for_auc and self.procedure.choice == "ml" else self.procedure
        )
        folds = stratified_folds(self.sample.y, self.patients, k, repeats, np.random.default_rng(seed))
        logits, tally = np.empty(folds.shape), Counter(n=k * repeats)
        for batch in self._batches(k * repeats):
            held = folds[batch // k] == (batch % k)[:, None]
            scored = self._score_all((~held).view(np.uint8), procedure, tally)
            for repeat, rows, own in zip(batch // k, held, scored, strict=True):
                np.copyto(logits[repeat], own, where=rows)
        return HeldOut(logits, tally), folds

    def bootstrap(self, replicates: int, seed: int, tally: Counter[str]) -> Iterator[tuple[Counts, Floats]]:
        """For each resample: how often it holds each row, and every row's log-odds from its fit."""
        judging = 2 * measure_seconds(len(self.patients))
        self.work.reserve(
            replicates * (self._seconds(self.near, 1 - 1 / np.e) + judging), "Ask for fewer `replicates`."
        )
        tally["n"], rng = replicates, np.random.default_rng(seed)
        for batch in self._batches(replicates):
            counts = bootstrap_counts(self.sample.y, self.patients, len(batch), rng)
            yield from zip(counts, self._score_all(counts, self.procedure, tally), strict=True)
            self.work.finish(len(batch) * judging)

    def _final_fits(self) -> Iterator[tuple[Neighbourhood, Ints]]:
        """Fits to all rows, each with the rows whose folds end at that same model."""
        sample, procedure = self.sample, self.procedure
        if self.near:
            yield self.near, np.arange(len(sample.y))
        elif procedure.choice != "ridge":
            for columns, rows in self.selected:
                part = sample.keep(columns)
                if near := neighbourhood(part, estimate(part, procedure.choice), procedure.choice):
                    yield near, rows

    def _from_nearby(self, near: Neighbourhood, rows: Ints) -> Floats:
        """The held-out log-odds of these rows, by the series or else by refits in batches. NaN where both fail."""
        x, logits, trusted = near.sample.x, np.full(len(near.q), np.nan), np.zeros(len(near.q), bool)
        each = nearby_seconds(near, 0)
        if (series := series_seconds(*x.shape)) < len(rows) * each:
            self.work.reserve(series, USE_KFOLD)
            logits, trusted = held_out_logits(near)
            self.work.finish(series)
        rest = rows[~trusted[rows]]
        twins = _twins(near.sample, rest)
        distinct = np.unique(twins)
        self.work.reserve(len(distinct) * each, USE_KFOLD)
        for chosen in (distinct[batch] for batch in self._batches(len(distinct))):
            betas, settled = near.leaving_out(chosen)
            logits[chosen] = np.where(settled, near.sample.paired_logits(chosen, betas), np.nan)
            self.work.finish(len(chosen) * each)
        logits[rest] = logits[twins]
        return logits[rows]

    def _hold_out(
        self, near: Neighbourhood | None, units: Ints, copies: Ints, logits: Floats, tally: Counter[str]
    ) -> None:
        """Fill in `logits` for the rows of each unit, which stands for so many copies. One with none is passed over."""
        chosen = np.flatnonzero(copies)
        self.work.reserve(len(chosen) * self._seconds(near, 1 / len(units)), USE_KFOLD)
        for left_out in (chosen[batch] for batch in self._batches(len(chosen))):
            held = units == left_out[:, None]
            counts, (folds, rows) = (~held).view(np.uint8), np.divmod(np.flatnonzero(held), len(units))
            betas, firth = self._refit(near, counts, self.procedure)
            logits[rows] = self.sample.paired_logits(rows, betas[folds])
            tally["firth"] += int(firth @ copies[left_out])
            for fold, unseen, corrected in self.levels.corrections(betas, counts) if self.levels else ():
                logits[unseen] = corrected
                tally["unseen_level"] += int(copies[left_out[fold]])

    def _score_all(self, counts: Counts, procedure: Procedure, tally: Counter[str]) -> Floats:
        """(m, n): every row's log-odds from each of m resamples."""
        betas, firth = self._refit(self.near, counts, procedure)
        logits = self.sample.logits(betas)
        tally["firth"] += int(firth.sum())
        tally["unseen_level"] += self.levels.rescore(logits, betas, counts) if self.levels else 0
        return logits

    def _refit(self, near: Neighbourhood | None, counts: Counts, procedure: Procedure) -> tuple[Floats, Bools]:
        """Each resample's coefficients, and whether they are Firth's."""
        betas, settled = np.empty((len(counts), self.full.width)), np.zeros(len(counts), bool)
        if near:
            betas, settled = near.resampled(counts)
            self.work.finish(len(counts) * nearby_seconds(near, float(np.mean(counts[0] != 1))))
            self.work.reserve(int((~settled).sum()) * self._slow, "Many folds are separated. " + USE_KFOLD)
        firth = settled & isinstance(near, FirthNeighbourhood)
        for fold in np.flatnonzero(~settled):
            again = procedure.repeat(self.sample, np.repeat(np.arange(counts.shape[1]), counts[fold]), self.full)
            betas[fold], firth[fold] = again.widen(again.estimate.beta), again.estimate.estimator == "firth"
            self.work.finish(self._slow)
        return betas, firth

    def _seconds(self, near: Neighbourhood | None, changed: float) -> float:
        return nearby_seconds(near, changed) if near else self._slow

    def _batches(self, n_fits: int) -> Iterator[Ints]:
        n_rows, width = self.sample.x.shape
        size = max(1, min(BATCH_CELLS // max(n_rows, width * width), LARGEST_BATCH))
        return (np.arange(start, min(start + size, n_fits)) for start in range(0, n_fits, size))


def _twins(sample: Sample, rows: Ints) -> Ints:
    """For each of these rows, the first of them that is identical to it."""
    part = sample.take(rows)
    cells = np.column_stack([part.x, part.y, part.y if part.offset is None else part.offset]).copy("C")
    whole = cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1]))).ravel()
    _, first, twin = np.unique(whole, return_index=True, return_inverse=True)
    return rows[first[twin]]


def _is_close(logits: Floats, threshold: float) -> Bools:
    return np.abs(expit(logits) - threshold) < 2 * ACCURACY * (0 < threshold < 1)
