"""A fold of a model whose gaps depend on the outcome: developed as in training, and scored as it would be served."""

import numpy as np

from service.modeling.fit.developing import Developer
from service.modeling.predict.gaps import possible_logits
from service.modeling.validate.refitter import FoldScores, Refitter
from service.modeling.validate.unseen import UnseenLevels
from service.stats.arrays import Ints
from service.stats.imputation.lattice import POINTS

SECONDS_PER_COMPLETED_CELL = 3e-9
"""The work of scoring one term of one row, at one of the points that complete its gaps."""


def imputing_refitter(developer: Developer) -> Refitter:
    """The scored rows' gaps come from the imputer alone, which has seen no outcome."""

    def score(training: Ints, scored: Ints) -> FoldScores:
        fold = developer.develop(training)
        cohort, design = fold.cohort, fold.cohort.design
        logits = cohort.sample.logits(fold.beta)
        to_mean_risk = np.zeros(len(scored))
        if design.imputer and design.imputer.is_multiple:
            measured = np.array([own[scored] for own in cohort.measured])
            possible = possible_logits(design, fold.beta / cohort.scale, cohort.centre, measured, logits[scored])
            to_mean_risk = possible.of_mean_risk - logits[scored]
        counts = np.bincount(training, minlength=len(logits)).astype(np.uint8)
        levels = UnseenLevels(cohort, np.eye(design.width))
        (unseen_level,) = levels.rescore(logits[None], fold.beta[None], counts[None])
        return FoldScores(logits[scored] + to_mean_risk, fold.estimate.is_firth, bool(unseen_level))

    # A fold of ten scores a tenth of the rows, and a bootstrap resample all.
    scoring = SECONDS_PER_COMPLETED_CELL * POINTS * developer.candidates.sample.x.size if developer.imputations else 0
    return Refitter(score, developer.seconds + scoring, draws=developer.imputations is not None)
