"""The log-odds over everything that a patient's missing values could be, given their other values."""

from dataclasses import dataclass

import numpy as np

from service.modeling.design.design import Design
from service.stats.arrays import Floats, blocks
from service.stats.fit.likelihood import expit
from service.stats.imputation.lattice import POINTS, all_points

LARGEST_LOGIT = 700.0
"""Beyond this the smaller of a risk and its complement underflows."""


@dataclass(frozen=True, eq=False)
class PossibleLogits:
    """For each patient: the mean and the variance of their possible log-odds, and the log-odds of the mean risk."""

    mean: Floats
    variance: Floats
    of_mean_risk: Floats


def possible_logits(
    design: Design,
    estimates: Floats,
    centre: Floats,
    measured: Floats,
    filled_logits: Floats,
    recalibration: tuple[float, float] = (0, 1),
) -> PossibleLogits:
    """For the model estimates·(terms − centre), and coded values (inputs, n) with NaN for a gap.

    A completion that leaves a derived column without a value is passed over. If all do, `filled_logits` stand in, which
    are those at the gaps' expected values. A `recalibration` (intercept, slope) was fitted to the mean risks, so it is
    undone to take the mean, and then redone.
    """
    assert design.imputer
    intercept, slope = recalibration
    mean, variance, of_mean_risk = filled_logits.copy(), np.zeros(len(filled_logits)), filled_logits.copy()
    incomplete = np.flatnonzero(np.isnan(measured).any(axis=0))
    for block in blocks(len(incomplete), POINTS * design.width, fewest=32):
        rows = incomplete[block]
        completed = design.imputer.completions(design.inputs, measured[:, rows], all_points(len(rows)))
        terms = terms_and_offset(design, completed.reshape(len(completed), -1))
        with np.errstate(invalid="ignore"):
            terms[:-1] -= centre[:, None]
            logits = (np.append(estimates, 1) @ terms).reshape(len(rows), POINTS)
        counted = np.isfinite(logits)
        logits = np.where(counted, logits, filled_logits[rows, None])
        counted |= ~counted.any(axis=1, keepdims=True)
        mean[rows] = logits.mean(axis=1, where=counted)
        variance[rows] = logits.var(axis=1, where=counted)
        original = ((logits - intercept) / slope).clip(-LARGEST_LOGIT, LARGEST_LOGIT)
        odds = expit(original).sum(axis=1, where=counted) / expit(-original).sum(axis=1, where=counted)
        of_mean_risk[rows] = intercept + slope * np.log(odds)
    return PossibleLogits(mean, variance, of_mean_risk)


def terms_and_offset(design: Design, values: Floats) -> Floats:
    """(terms + 1, n), for imputed values (inputs, n). The offset is last, and is NaN where `derive` gives no value."""
    n_rows = values.shape[1]
    with np.errstate(all="ignore"):
        columns = design.columns(values)
        terms = design.combine((predictor.basis(columns[predictor.name]) for predictor in design.predictors), n_rows)
    offset = np.zeros(n_rows) if design.offset is None else columns[design.offset]
    for name in design.trees.keys() & design.used:
        offset = np.where(np.isfinite(columns[name]), offset, np.nan)
    return np.vstack([terms, offset])
