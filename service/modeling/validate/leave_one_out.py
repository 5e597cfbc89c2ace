"""Leave-one-out: a fold for each patient, of which as few as possible are refitted."""

from dataclasses import replace

import numpy as np

from service.modeling.validate.fold_scorer import BatchScores, FoldScorer
from service.stats.arrays import Bools, Ints
from service.stats.fit.likelihood import expit
from service.stats.shortcuts.interface import USE_KFOLD, Forecast, Shortcuts
from service.stats.splits import batches
from service.stats.twins import first_twins

RISK_TOLERANCE = 1e-6
"""How far a shortcut's risk may be from a refit's. A risk this near the threshold is refitted, to settle its label."""

NEAR_TIE = 1e-9
"""A converged shortcut's risk that is further than this from the threshold has its label settled."""

MOST_NEAR_MISSES = 64
"""Chance puts a few rows in a million near the threshold. Many are ties among identical rows, which share a refit."""

QUICK_SECONDS = 5.0
"""The estimated work on one fit for each patient that a default evaluation may add to its linear work."""


class LeaveOneOut:
    """`patients` (n,) numbers each row's patient from 0. With `shares_folds`, identical rows are left out only once."""

    def __init__(self, scorer: FoldScorer, patients: Ints, shares_folds: bool) -> None:
        self._scorer, self._patients, self._shares_folds = scorer, patients, shares_folds
        self._n_patients = int(patients.max()) + 1

    def is_quick(self, other_seconds: float) -> bool:
        """Whether it is brief or about linear in the rows, and within the limit beside so much other linear work."""
        shortcuts = self._scorer.shortcuts
        forecast = shortcuts.leave_one_out_forecast() if shortcuts else Forecast(n_refits=self._n_patients)
        linear = forecast.linear_seconds + other_seconds
        each = self._scorer.fold_seconds(1 / self._n_patients)

        def suits(n_refits: float) -> bool:
            quadratic = forecast.quadratic_seconds + n_refits * each
            return quadratic <= QUICK_SECONDS + linear and self._scorer.work.allows(linear + quadratic)

        # Finding twins takes a sort, so that waits until it could change the answer.
        return suits(forecast.n_refits) or suits(len(np.unique(self._first_twins(np.arange(self._n_patients)))))

    def scores(self, threshold: float) -> BatchScores:
        """Each row's log-odds (n,) without its patient, and the marks of each patient's fold."""
        scorer = self._scorer
        logits = np.full(len(self._patients), np.nan)
        firth, unseen_level = np.zeros((2, self._n_patients), bool)
        held_out = BatchScores(logits, firth, unseen_level)
        if scorer.shortcuts:
            logits[:], firth[self._patients] = scorer.shortcuts.leave_one_out()
            if scorer.levels:
                logits[scorer.levels.held_by_one_patient(self._patients)] = np.nan
        self._leave_out(np.isnan(logits), scorer, held_out)
        if scorer.shortcuts and 0 < threshold < 1:
            self._settle_labels(scorer.shortcuts, threshold, held_out)
        return held_out

    def _settle_labels(self, shortcuts: Shortcuts, threshold: float, held_out: BatchScores) -> None:
        """Converge each risk that lies near the threshold: by a shortcut if that decides it, and else by a refit."""
        near_threshold = np.abs(expit(held_out.logits) - threshold) < RISK_TOLERANCE
        rows = np.flatnonzero(near_threshold)
        if 0 < len(rows) <= MOST_NEAR_MISSES:
            converged = shortcuts.converged_logits(rows)
            is_clear = np.abs(expit(converged) - threshold) > NEAR_TIE
            held_out.logits[rows[is_clear]] = converged[is_clear]
            near_threshold[rows[is_clear]] = False
        self._leave_out(near_threshold, replace(self._scorer, shortcuts=None), held_out)

    def _leave_out(self, marked_rows: Bools, scorer: FoldScorer, held_out: BatchScores) -> None:
        """Leave out each patient who has a marked row, and write the results into `held_out`."""
        patients = np.unique(self._patients[marked_rows])
        twins = self._first_twins(patients)
        distinct = np.unique(twins)
        scorer.work.reserve(len(distinct) * scorer.fold_seconds(1 / self._n_patients), USE_KFOLD)
        for batch in batches(distinct, *scorer.sample.x.shape):
            held = self._patients == batch[:, None]
            scores = scorer.score_held_out(held)
            folds, rows = np.divmod(np.flatnonzero(held), held.shape[1])
            held_out.logits[rows] = scores.logits[folds, rows]
            held_out.firth[batch] = scores.firth
            held_out.unseen_level[batch] = scores.unseen_level
        if len(distinct) < len(patients):
            for values in (held_out.logits, held_out.firth, held_out.unseen_level):
                values[patients] = values[twins]

    def _first_twins(self, patients: Ints) -> Ints:
        """For each patient, the one whose fold gives the same answer."""
        return first_twins(self._scorer.sample, patients) if self._shares_folds else patients
