"""One resampler: repeat a model's whole development on parts of its rows, and score the rest."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from service.errors import Unusable
from service.modeling.cohort import Cohort
from service.modeling.unseen import UnseenLevels
from service.modeling.work import Work
from service.stats.arrays import Bools, Floats, Ints
from service.stats.chord import Counts, Neighbourhood
from service.stats.likelihood import Sample, expit
from service.stats.loo import ACCURACY, held_out_logits
from service.stats.procedure import Procedure
from service.stats.splits import bootstrap_counts, stratified_folds
from service.stats.work import chord_seconds, development_seconds

BATCH_CELLS = 2**23
LARGEST_BATCH = 256
REPEAT_ROWS = 5000
MOST_REPEATS = 20
REPEAT_SECONDS = 1.0
USE_KFOLD = 'Use `method: "kfold"`, which needs far fewer fits.'

Shortcut = Callable[[Neighbourhood], tuple[Floats, Bools]]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`logits` is (repeats, n): each row's log-odds from a fit without it."""

    logits: Floats
    tally: Counter[str]


class Resampler:
    """`cohort` is the sample's origin. It is needed to score a level that a fold has not seen."""

    def __init__(self, sample: Sample, procedure: Procedure, work: Work, cohort: Cohort | None = None) -> None:
        self.sample, self.procedure, self.work = sample, procedure, work
        self.patients = np.arange(len(sample.y)) if sample.patients is None else sample.patients
        self.largest_k = min(int(np.count_nonzero(np.bincount(self.patients, y))) for y in (sample.y, 1 - sample.y))
        if self.largest_k < 2:
            raise Unusable("too_few_patients", "Resampling needs at least two patients with each value of the outcome.")
        self.levels = UnseenLevels(cohort) if cohort else None
        self.full = procedure.develop(sample)
        found = self.full.estimate
        is_smooth = procedure.is_one_fit and found.estimator != "firth"
        self.near = Neighbourhood(sample, found.fit, found.penalty) if is_smooth else None
        self._slow = development_seconds(procedure, len(sample.y), self.full.width, firth=found.estimator == "firth")
        self._each = chord_seconds(*sample.x.shape) if is_smooth else self._slow

    @cached_property
    def logits(self) -> Floats:
        """From the fit to every row."""
        return self.sample.logits(self.full.widen(self.full.estimate.beta))

    def leave_one_out(self, threshold: float) -> HeldOut:
        """One patient at a time. Each risk is within 1e-6 of a converged refit, and on its side of the threshold."""
        n_patients = int(self.patients.max()) + 1
        logits, tally = np.empty(len(self.patients)), Counter(n=n_patients)
        if n_patients < len(self.patients):
            self.work.reserve(n_patients * self._each, USE_KFOLD)
            self._hold_out(self.patients, np.arange(n_patients), logits, tally, threshold)
            return HeldOut(logits[None], tally)
        trusted = np.zeros(len(logits), bool)
        if self.near:
            logits, trusted = held_out_logits(self.near)
            trusted &= ~_is_close(logits, threshold)
            trusted[self.levels.lone_rows if self.levels else []] = False
        rest = np.flatnonzero(~trusted)
        rows, twin, copies = self._distinct(rest)
        self.work.reserve(len(rows) * self._each, USE_KFOLD)
        self._hold_out(np.arange(len(logits)), rows, logits, tally, threshold, copies)
        logits[rest] = logits[rows[twin]]
        return HeldOut(logits[None], tally)

    def k_fold(self, k: int, repeats: int | None, seed: int, for_auc: bool = False) -> tuple[HeldOut, Ints]:
        """Stratified; also gives each row's fold. Folds that serve only the AUC never refuse under separation."""
        k, n_rows = min(k, self.largest_k), len(self.patients)
        affordable = int(REPEAT_SECONDS / (k * self._each))
        repeats = repeats or max(1, min(REPEAT_ROWS // n_rows, MOST_REPEATS, affordable))
        self.work.reserve(
            repeats * (k * self._each + 1e-3 + 5e-7 * n_rows), "Ask for fewer `repeats`, or a smaller `k`."
        )
        procedure = (
            replace(self.procedure, choice="auto") if for_auc and self.procedure.choice == "ml" else self.procedure
        )
        folds = stratified_folds(self.sample.y, self.patients, k, repeats, np.random.default_rng(seed))
        logits, tally = np.empty(folds.shape), Counter(n=k * repeats)
        for batch in self._batches(k * repeats):
            held = folds[batch // k] == (batch % k)[:, None]
            scored = self._refit((~held).view(np.uint8), procedure, tally)
            for repeat, rows, own in zip(batch // k, held, scored, strict=True):
                np.copyto(logits[repeat], own, where=rows)
        return HeldOut(logits, tally), folds

    def bootstrap(self, replicates: int, seed: int, tally: Counter[str]) -> Iterator[tuple[Counts, Floats]]:
        """For each resample: how often it holds each row, and every row's log-odds from its fit."""
        beyond_the_fit = 2 * self._each + 1e-3 + 5e-7 * len(self.patients)
        self.work.reserve(replicates * (self._each + beyond_the_fit), "Ask for fewer `replicates`.")
        tally["n"], rng = replicates, np.random.default_rng(seed)
        for batch in self._batches(replicates):
            counts = bootstrap_counts(self.sample.y, self.patients, len(batch), rng)
            yield from zip(counts, self._refit(counts, self.procedure, tally), strict=True)
            self.work.finish(len(batch) * beyond_the_fit)

    def _hold_out(
        self,
        units: Ints,
        chosen: Ints,
        logits: Floats,
        tally: Counter[str],
        threshold: float,
        copies: Ints | None = None,
    ) -> None:
        """Fill in `logits` for the rows of each chosen unit. With `copies`, a unit is a row that stands for so many."""
        for batch in self._batches(len(chosen)):
            held = units == chosen[batch, None]
            counts, (folds, rows) = (~held).view(np.uint8), np.divmod(np.flatnonzero(held), len(units))
            shortcut = None if copies is None else partial(Neighbourhood.leaving_out, rows=rows)
            weights = None if copies is None else copies[batch]
            logits[rows] = self._refit(counts, self.procedure, tally, shortcut, weights)[folds, rows]
            # Only a fully converged fit can tell a tie from a near miss.
            for fold in np.unique(folds[_is_close(logits[rows], threshold)]) if self.near else ():
                beta = self._develop(counts[fold], self.procedure)[0]
                logits[held[fold]] = self._score(beta[None], counts[fold][None])[0][0, held[fold]]

    def _refit(
        self,
        counts: Counts,
        procedure: Procedure,
        tally: Counter[str],
        shortcut: Shortcut | None = None,
        weights: Ints | None = None,
    ) -> Floats:
        """(m, n): every row's log-odds from each of m resamples."""
        betas, settled = np.empty((len(counts), self.full.width)), np.zeros(len(counts), bool)
        if self.near:
            betas, settled = shortcut(self.near) if shortcut else self.near.resampled(counts)
            self.work.finish(len(counts) * self._each)
            self.work.reserve(int((~settled).sum()) * self._slow, "Many folds are separated. " + USE_KFOLD)
        firth = np.zeros(len(counts), bool)
        for fold in np.flatnonzero(~settled):
            betas[fold], firth[fold] = self._develop(counts[fold], procedure)
            self.work.finish(self._slow)
        logits, unseen = self._score(betas, counts)
        for name, marks in (("firth", firth), ("unseen_level", unseen)):
            tally[name] += int(marks.sum() if weights is None else marks @ weights)
        return logits

    def _develop(self, count: Counts, procedure: Procedure) -> tuple[Floats, bool]:
        fold = procedure.repeat(self.sample, np.repeat(np.arange(len(count)), count), self.full)
        return fold.widen(fold.estimate.beta), fold.estimate.estimator == "firth"

    def _score(self, betas: Floats, counts: Counts) -> tuple[Floats, Bools]:
        logits = self.sample.logits(betas)
        return logits, self.levels.rescore(logits, betas, counts) if self.levels else np.zeros(len(betas), bool)

    def _distinct(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """One of each set of identical rows, which of those each row equals, and how many each stands for."""
        part = self.sample.take(rows)
        cells = np.column_stack([part.x, part.y, part.y if part.offset is None else part.offset]).copy("C")
        whole = cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1]))).ravel()
        _, first, twin, copies = np.unique(whole, return_index=True, return_inverse=True, return_counts=True)
        return rows[first], twin, copies

    def _batches(self, n_fits: int) -> Iterator[Ints]:
        n_rows, width = self.sample.x.shape
        size = max(1, min(BATCH_CELLS // max(n_rows, width * width), LARGEST_BATCH))
        return (np.arange(start, min(start + size, n_fits)) for start in range(0, n_fits, size))


def _is_close(logits: Floats, threshold: float) -> Bools:
    return np.abs(expit(logits) - threshold) < 2 * ACCURACY * (0 < threshold < 1)
