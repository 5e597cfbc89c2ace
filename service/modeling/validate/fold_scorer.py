"""Scores a batch of folds: by a shortcut where one answers, and otherwise by a refit.

Without the shortcuts every answer is the same, and only takes longer.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from service.modeling.validate.refitter import Refitter
from service.modeling.validate.unseen import UnseenLevels
from service.modeling.work import Work
from service.stats.arrays import Bools, Floats
from service.stats.fit.likelihood import Sample
from service.stats.shortcuts.interface import MANY_SLOW_FOLDS, Shortcuts
from service.stats.splits import Counts


@dataclass(frozen=True, eq=False)
class BatchScores:
    """Log-odds from several folds, and which of those folds took Firth's estimate or lacked a level."""

    logits: Floats
    firth: Bools
    unseen_level: Bools

    def tally(self) -> Counter[str]:
        return Counter(firth=int(self.firth.sum()), unseen_level=int(self.unseen_level.sum()))


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """Offers the folds to the `shortcuts`, and gives the `refitter` those that come back unanswered."""

    sample: Sample
    refitter: Refitter
    shortcuts: Shortcuts | None
    levels: UnseenLevels | None
    work: Work

    def score_held_out(self, held: Bools) -> BatchScores:
        """For each of m folds, develop a model without its `held` rows (m, n), and score those."""
        return self.score((~held).view(np.uint8), held)

    def score(self, counts: Counts, wanted: Bools) -> BatchScores:
        """Develop a model on each of m resamples. Only the `wanted` (m, n) of the log-odds are sure to be filled in."""
        firth, unseen_level = np.zeros((2, len(counts)), bool)
        unanswered = np.arange(len(counts))
        if self.shortcuts and self.shortcuts.can_refit:
            betas, firth = self.shortcuts.refit(counts)
            logits = self.sample.logits(betas)
            if self.levels:
                unseen_level = self.levels.rescore(logits, betas, counts)
            unanswered = np.flatnonzero(np.isnan(betas[:, 0]))
            self.work.reserve(len(unanswered) * self.refitter.seconds, MANY_SLOW_FOLDS)
        else:
            logits = np.empty(counts.shape)
        for fold in unanswered:
            training = np.arange(counts.shape[1]).repeat(counts[fold])
            scored = np.flatnonzero(wanted[fold])
            scores = self.refitter.score(training, scored)
            logits[fold, scored] = scores.logits
            firth[fold] = scores.firth
            unseen_level[fold] = scores.unseen_level
            self.work.finish(self.refitter.seconds)
        return BatchScores(logits, firth, unseen_level)

    def fold_seconds(self, changed_share: float) -> float:
        """The estimated work of one fold that leaves out, or repeats, this share of the rows."""
        if self.shortcuts and self.shortcuts.can_refit:
            return self.shortcuts.refit_seconds(changed_share)
        return self.refitter.seconds
