"""One resampler: repeat a model's whole development on parts of its rows, and score the rest.

It only refits, one fold at a time. It first offers the folds to `stats/shortcuts/`, and refits those that come back
unanswered, so without the shortcuts every answer is the same and only takes longer.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from service.errors import Unusable
from service.modeling.data.cohort import Cohort
from service.modeling.fit.developing import Developer, depends_on_gaps
from service.modeling.fit.training import procedure_of
from service.modeling.spec.recipe import Recipe
from service.modeling.validate.imputing_refitter import imputing_refitter
from service.modeling.validate.refitter import Refitter, procedure_refitter
from service.modeling.validate.unseen import UnseenLevels
from service.modeling.work import Work
from service.stats.arrays import Bools, Floats, Ints
from service.stats.cost import measure_seconds
from service.stats.fit.likelihood import Sample, expit
from service.stats.fit.procedure import Development, Procedure
from service.stats.shortcuts.dispatch import shortcuts_for
from service.stats.shortcuts.interface import MANY_SLOW_FOLDS, USE_KFOLD, Forecast, Shortcuts
from service.stats.splits import Counts, batches, bootstrap_counts, default_repeats, stratified_folds
from service.stats.twins import first_twins

RISK_TOLERANCE = 1e-6
"""How far a shortcut's risk may be from a refit's. A risk this near the threshold is refitted, to settle its label."""

BOOTSTRAP_CHANGE = 1 - 1 / np.e
"""The share of the rows that a bootstrap resample holds other than once."""

DRAWING_ROWS = 5
"""Where each fold draws imputations, k-fold is repeated as often as for this many times the rows."""

QUICK_SECONDS = 5.0
"""The estimated work on one fit for each patient that a default evaluation may add to its linear work."""

FEWER_FOLDS = "Ask for fewer `repeats`, or a smaller `k`."


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`logits` is (repeats, n): each row's log-odds from a fit without it.

    `tally` counts the folds (`n`), those that took Firth's estimate (`firth`) and those with an `unseen_level`.
    """

    logits: Floats
    tally: Counter[str]


@dataclass(frozen=True, eq=False)
class _Scores:
    """Log-odds from several folds, and which of those folds took Firth's estimate or lacked a level."""

    logits: Floats
    firth: Bools
    unseen_level: Bools

    def tally(self) -> Counter[str]:
        return Counter(firth=int(self.firth.sum()), unseen_level=int(self.unseen_level.sum()))


class Resampler:
    """Leave-one-out, k-fold and the bootstrap for one sample. A patient's rows always stay together.

    `levels` scores a level that a fold has not seen. `refitter` gives a procedure's own refitter, for a recipe whose
    development reaches beyond the sample's columns, as imputation does. No shortcut applies then.
    """

    def __init__(
        self,
        sample: Sample,
        procedure: Procedure,
        work: Work,
        levels: UnseenLevels | None = None,
        *,
        refitter: Callable[[Procedure], Refitter] | None = None,
        use_shortcuts: bool = True,
    ) -> None:
        self.sample, self.procedure, self.work, self.levels = sample, procedure, work, levels
        self._own_refitter = refitter
        self._use_shortcuts = use_shortcuts and refitter is None
        self._rows = np.arange(len(sample.y))
        self.patients = self._rows if sample.patients is None else sample.patients
        self.n_patients = int(self.patients.max()) + 1
        self.largest_k = min(int(np.count_nonzero(np.bincount(self.patients, y))) for y in (sample.y, 1 - sample.y))
        if self.largest_k < 2:
            raise Unusable("too_few_patients", "Resampling needs at least two patients with each value of the outcome.")

    @classmethod
    def of(cls, cohort: Cohort, recipe: Recipe, work: Work) -> Self:
        procedure = procedure_of(recipe, cohort)

        @cache
        def imputing(own: Procedure) -> Refitter:
            return imputing_refitter(Developer(cohort, own, recipe.imputations, work.limits))

        refitter = imputing if depends_on_gaps(cohort, procedure) else None
        # A penalty on the coefficients depends on the axes, so only the other estimators may change them.
        if cohort.design.knots and not procedure.estimator.takes_penalty:
            sample, axes = cohort.untangled()
        else:
            sample, axes = cohort.sample, np.eye(cohort.design.width)
        return cls(sample, procedure, work, UnseenLevels(cohort, axes), refitter=refitter)

    @cached_property
    def full(self) -> Development:
        """The procedure's result on all rows."""
        return self.procedure.develop(self.sample)

    @cached_property
    def logits(self) -> Floats:
        """(n,): each row's log-odds from the model developed on all rows."""
        if self._own_refitter:
            return self._refitter(self.procedure).score(self._rows, self._rows).logits
        return self.sample.logits(self.full.widen(self.full.estimate.beta))

    @property
    def selected(self) -> list[tuple[Ints, Ints]]:
        """Pairs (columns, rows): with any one of the rows left out, selection is known to keep just the columns."""
        return self._shortcuts.selected if self._shortcuts else []

    def kept_columns(self, counts: Counts) -> Iterator[Ints]:
        """The columns that selection or the lasso keeps in each of m resamples. The caller reserves the work."""
        procedure = self.procedure
        if not procedure.estimator.is_sparse:  # Then the estimator plays no part in it, and the quickest serves.
            procedure = replace(procedure, choice="auto", penalty=None)
        known = self._shortcuts.kept_columns(counts) if self._shortcuts else np.zeros((len(counts), 0), bool)
        for count, kept in zip(counts, known, strict=True):
            if kept.any():
                yield np.flatnonzero(kept)
            else:
                yield procedure.repeat(self.sample, self._rows.repeat(count), self.full).columns

    def can_leave_one_out(self) -> bool:
        """Whether it suits a default evaluation: it is quick, or about linear in the rows, and within the limit.

        That follows from the sizes and the procedure, never from a clock. `leave_one_out` itself does not ask.
        """
        if self._draws:
            return False
        forecast = self._shortcuts.leave_one_out_forecast() if self._shortcuts else Forecast(n_refits=self.n_patients)
        linear = forecast.linear_seconds + self._k_fold_seconds(min(10, self.largest_k), repeats=1)
        each = self._fold_seconds(self._shortcuts, 1 / self.n_patients)

        def suits(n_refits: float) -> bool:
            quadratic = forecast.quadratic_seconds + n_refits * each
            return quadratic <= QUICK_SECONDS + linear and self.work.allows(linear + quadratic)

        # Finding twins takes a sort, so that waits until it could change the answer.
        return suits(forecast.n_refits) or suits(len(np.unique(self._first_twins(np.arange(self.n_patients)))))

    def leave_one_out(self, threshold: float) -> HeldOut:
        """One patient at a time. Each risk is within 1e-6 of a converged refit, and on its side of the threshold."""
        logits = np.full(len(self._rows), np.nan)
        firth, unseen_level = np.zeros((2, self.n_patients), bool)
        held_out = _Scores(logits, firth, unseen_level)
        if self._shortcuts:
            logits[:], firth[self.patients] = self._shortcuts.leave_one_out()
            if self.levels:
                logits[self.levels.held_by_one_patient(self.patients)] = np.nan
        self._leave_out(np.isnan(logits), self._shortcuts, held_out)
        if self._shortcuts and 0 < threshold < 1:
            self._leave_out(np.abs(expit(logits) - threshold) < RISK_TOLERANCE, None, held_out)
        tally = held_out.tally()
        tally["n"] = self.n_patients
        return HeldOut(logits[None], tally)

    def k_fold(self, k: int, repeats: int | None, seed: int, for_auc: bool = False) -> tuple[HeldOut, Ints]:
        """`score_folds` on new folds, which are given too."""
        folds = self.draw_folds(k, repeats, seed)
        return self.score_folds(folds, for_auc), folds

    def draw_folds(self, k: int, repeats: int | None, seed: int) -> Ints:
        """(repeats, n): each row's fold, stratified by outcome. k is capped at the patients of the rarer class."""
        k = min(k, self.largest_k)
        repeats = repeats or default_repeats(len(self._rows) * (DRAWING_ROWS if self._draws else 1))
        self.work.check(self._k_fold_seconds(k, repeats), FEWER_FOLDS)
        return stratified_folds(self.sample.y, self.patients, k, repeats, np.random.default_rng(seed))

    def score_folds(self, folds: Ints, for_auc: bool = False) -> HeldOut:
        """Hold out each of the folds (repeats, n) in turn. A row in fold −1 always trains, and gets NaN.

        Folds that serve only the AUC take Firth's estimate under separation, where `ml` would refuse.
        """
        repeats, k = len(folds), int(folds.max()) + 1
        self.work.reserve(self._k_fold_seconds(k, repeats), FEWER_FOLDS)
        procedure = self.procedure
        if for_auc and procedure.choice == "ml":
            procedure = replace(procedure, choice="auto")
        logits, tally = np.full(folds.shape, np.nan), Counter(n=k * repeats)
        for batch in batches(np.arange(k * repeats), *self.sample.x.shape):
            repeat_of, fold_of = np.divmod(batch, k)
            held = folds[repeat_of] == fold_of[:, None]
            scores = self._score((~held).view(np.uint8), held, self._shortcuts, procedure)
            for repeat, rows, fold_logits in zip(repeat_of, held, scores.logits, strict=True):
                np.copyto(logits[repeat], fold_logits, where=rows)
            tally.update(scores.tally())
        return HeldOut(logits, tally)

    def bootstrap(self, replicates: int, seed: int, tally: Counter[str]) -> Iterator[tuple[Counts, Floats]]:
        """For each resample: how often it holds each row, and every row's log-odds from its fit. Adds to `tally`."""
        judging = 2 * measure_seconds(len(self._rows))
        fitting = self._fold_seconds(self._shortcuts, BOOTSTRAP_CHANGE)
        self.work.reserve(replicates * (fitting + judging), "Ask for fewer `replicates`.")
        tally["n"] = replicates
        rng = np.random.default_rng(seed)
        for batch in batches(np.arange(replicates), *self.sample.x.shape):
            counts = bootstrap_counts(self.sample.y, self.patients, len(batch), rng)
            scores = self._score(counts, np.broadcast_to(True, counts.shape), self._shortcuts, self.procedure)
            tally.update(scores.tally())
            yield from zip(counts, scores.logits, strict=True)
            self.work.finish(len(batch) * judging)

    @cached_property
    def _shortcuts(self) -> Shortcuts | None:
        return shortcuts_for(self.sample, self.procedure, self.full, self.work) if self._use_shortcuts else None

    @property
    def _draws(self) -> bool:
        return self._own_refitter is not None and self._refitter(self.procedure).draws

    def _refitter(self, procedure: Procedure) -> Refitter:
        if self._own_refitter:
            return self._own_refitter(procedure)
        return procedure_refitter(self.sample, procedure, self.full, self.levels)

    def _leave_out(self, marked_rows: Bools, shortcuts: Shortcuts | None, held_out: _Scores) -> None:
        """Leave out each patient who has a marked row, and write the results into `held_out`."""
        patients = np.unique(self.patients[marked_rows])
        twins = self._first_twins(patients)
        distinct = np.unique(twins)
        self.work.reserve(len(distinct) * self._fold_seconds(shortcuts, 1 / self.n_patients), USE_KFOLD)
        for batch in batches(distinct, *self.sample.x.shape):
            held = self.patients == batch[:, None]
            scores = self._score((~held).view(np.uint8), held, shortcuts, self.procedure)
            folds, rows = np.divmod(np.flatnonzero(held), held.shape[1])
            held_out.logits[rows] = scores.logits[folds, rows]
            held_out.firth[batch] = scores.firth
            held_out.unseen_level[batch] = scores.unseen_level
        if len(distinct) < len(patients):
            for values in (held_out.logits, held_out.firth, held_out.unseen_level):
                values[patients] = values[twins]

    def _first_twins(self, patients: Ints) -> Ints:
        """For each patient, the one whose fold gives the same answer. Only single rows are compared."""
        if self.sample.patients is not None or self._own_refitter:
            return patients
        return first_twins(self.sample, patients)

    def _score(self, counts: Counts, wanted: Bools, shortcuts: Shortcuts | None, procedure: Procedure) -> _Scores:
        """Develop a model on each of m resamples. Only the `wanted` (m, n) of the log-odds are sure to be filled in."""
        refitter = self._refitter(procedure)
        firth, unseen_level = np.zeros((2, len(counts)), bool)
        unanswered = np.arange(len(counts))
        if shortcuts and shortcuts.can_refit:
            betas, firth = shortcuts.refit(counts)
            logits = self.sample.logits(betas)
            if self.levels:
                unseen_level = self.levels.rescore(logits, betas, counts)
            unanswered = np.flatnonzero(np.isnan(betas[:, 0]))
            self.work.reserve(len(unanswered) * refitter.seconds, MANY_SLOW_FOLDS)
        else:
            logits = np.empty(counts.shape)
        for fold in unanswered:
            scored = np.flatnonzero(wanted[fold])
            scores = refitter.score(self._rows.repeat(counts[fold]), scored)
            logits[fold, scored] = scores.logits
            firth[fold] = scores.firth
            unseen_level[fold] = scores.unseen_level
            self.work.finish(refitter.seconds)
        return _Scores(logits, firth, unseen_level)

    def _fold_seconds(self, shortcuts: Shortcuts | None, changed_share: float) -> float:
        if shortcuts and shortcuts.can_refit:
            return shortcuts.refit_seconds(changed_share)
        return self._refitter(self.procedure).seconds

    def _k_fold_seconds(self, k: int, repeats: int) -> float:
        return repeats * (k * self._fold_seconds(self._shortcuts, 1 / k) + measure_seconds(len(self._rows)))
