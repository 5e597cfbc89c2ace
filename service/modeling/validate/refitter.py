"""How one fold is developed and scored, with no shortcut."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from service.modeling.validate.unseen import UnseenLevels
from service.stats.arrays import Floats, Ints
from service.stats.cost import development_seconds
from service.stats.fit.likelihood import Sample
from service.stats.fit.procedure import Development, Procedure


@dataclass(frozen=True, eq=False)
class FoldScores:
    """The log-odds of the rows asked for, and whether the fold took Firth's estimate or lacked a level."""

    logits: Floats
    firth: bool = False
    unseen_level: bool = False


@dataclass(frozen=True, eq=False)
class Refitter:
    """`score(training, scored)` develops a model on the first rows and scores the second, in about `seconds`.

    The training rows are in order. In a bootstrap resample, each occurs as often as it was drawn.
    """

    score: Callable[[Ints, Ints], FoldScores]
    seconds: float
    draws: bool = False
    """Whether each fold draws imputations. Then a fold for each patient costs too much to be the default."""


def procedure_refitter(
    sample: Sample, procedure: Procedure, full: Development, levels: UnseenLevels | None
) -> Refitter:
    """Repeats the procedure on a fold's rows. `full`, its result on all rows, serves only as a starting point."""
    n_rows, n_columns = sample.x.shape

    def score(training: Ints, scored: Ints) -> FoldScores:
        fold = procedure.repeat(sample, training, full)
        betas = fold.widen(fold.estimate.beta)[None]
        logits = sample.logits(betas)
        unseen_level = False
        if levels:
            counts = np.bincount(training, minlength=n_rows).astype(np.uint8)
            unseen_level = bool(levels.rescore(logits, betas, counts[None])[0])
        return FoldScores(logits[0, scored], fold.estimate.is_firth, unseen_level)

    return Refitter(score, development_seconds(procedure, n_rows, n_columns, firth=full.estimate.is_firth))
