"""One resampler: repeat a model's whole development on parts of its rows, and score the rest.

It draws the folds of each method. A `FoldScorer` develops their models.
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
from service.modeling.validate.fold_scorer import FoldScorer
from service.modeling.validate.imputing_refitter import imputing_refitter
from service.modeling.validate.leave_one_out import LeaveOneOut
from service.modeling.validate.refitter import Refitter, procedure_refitter
from service.modeling.validate.unseen import UnseenLevels
from service.modeling.work import Work
from service.stats.arrays import Floats, Ints
from service.stats.cost import measure_seconds
from service.stats.fit.likelihood import Sample
from service.stats.fit.procedure import Development, Procedure
from service.stats.shortcuts.dispatch import shortcuts_for
from service.stats.shortcuts.interface import Shortcuts
from service.stats.splits import Counts, batches, bootstrap_counts, default_repeats, stratified_folds

BOOTSTRAP_CHANGE = 1 - 1 / np.e
"""The share of the rows that a bootstrap resample holds other than once."""

DRAWING_ROWS = 5
"""Where each fold draws imputations, k-fold is repeated as often as for this many times the rows."""

FEWER_FOLDS = "Ask for fewer `repeats`, or a smaller `k`."


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`logits` is (repeats, n): each row's log-odds from a fit without it.

    `tally` counts the folds (`n`), those that took Firth's estimate (`firth`) and those with an `unseen_level`.
    """

    logits: Floats
    tally: Counter[str]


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
        return self._leave_one_out.is_quick(self._k_fold_seconds(min(10, self.largest_k), repeats=1))

    def leave_one_out(self, threshold: float) -> HeldOut:
        """One patient at a time. Each risk is within 1e-6 of a converged refit, and on its side of the threshold."""
        held_out = self._leave_one_out.scores(threshold)
        tally = held_out.tally()
        tally["n"] = self.n_patients
        return HeldOut(held_out.logits[None], tally)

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
        if for_auc and procedure.estimator.refuses_separation:
            procedure = replace(procedure, choice="auto")
        scorer = self._scorer(procedure)
        logits, tally = np.full(folds.shape, np.nan), Counter(n=k * repeats)
        for batch in batches(np.arange(k * repeats), *self.sample.x.shape):
            repeat_of, fold_of = np.divmod(batch, k)
            held = folds[repeat_of] == fold_of[:, None]
            scores = scorer.score_held_out(held)
            for repeat, rows, fold_logits in zip(repeat_of, held, scores.logits, strict=True):
                np.copyto(logits[repeat], fold_logits, where=rows)
            tally.update(scores.tally())
        return HeldOut(logits, tally)

    def bootstrap(self, replicates: int, seed: int, tally: Counter[str]) -> Iterator[tuple[Counts, Floats]]:
        """For each resample: how often it holds each row, and every row's log-odds from its fit. Adds to `tally`."""
        judging = 2 * measure_seconds(len(self._rows))
        scorer = self._scorer(self.procedure)
        fitting = scorer.fold_seconds(BOOTSTRAP_CHANGE)
        self.work.reserve(replicates * (fitting + judging), "Ask for fewer `replicates`.")
        tally["n"] = replicates
        rng = np.random.default_rng(seed)
        for batch in batches(np.arange(replicates), *self.sample.x.shape):
            counts = bootstrap_counts(self.sample.y, self.patients, len(batch), rng)
            scores = scorer.score(counts, np.broadcast_to(True, counts.shape))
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

    def _scorer(self, procedure: Procedure) -> FoldScorer:
        return FoldScorer(self.sample, self._refitter(procedure), self._shortcuts, self.levels, self.work)

    @property
    def _leave_one_out(self) -> LeaveOneOut:
        # Only single rows are compared, and only if the sample's columns hold all that a fold's model depends on.
        shares_folds = self.sample.patients is None and self._own_refitter is None
        return LeaveOneOut(self._scorer(self.procedure), self.patients, shares_folds)

    def _k_fold_seconds(self, k: int, repeats: int) -> float:
        fold_seconds = self._scorer(self.procedure).fold_seconds(1 / k)
        return repeats * (k * fold_seconds + measure_seconds(len(self._rows)))
