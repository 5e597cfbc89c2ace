"""Backward selection by AIC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Floats, Ints, quadratic
from service.stats.fit.estimators import drop_tests, estimate
from service.stats.fit.likelihood import Sample
from service.stats.fit.maximum_likelihood import fit_without, is_regular, likelihood_ratios, move_to_zero, supremum
from service.stats.fit.newton import Fit, maximise

TIE_DECIMALS = 8
"""Separation makes ties in χ², which rounding error must not break."""

BOUND_MARGIN = 1e-6
"""A bound on χ² decides only by more than the error of the fits that it stands in for."""

FURTHEST_REACH = 30
"""Past this D the upper bound, which grows as e^D, says nothing."""


@dataclass(frozen=True, eq=False)
class Block:
    """Columns that enter and leave together: a predictor's, or those of an interaction of two."""

    predictors: frozenset[str]
    columns: Ints


@dataclass(frozen=True)
class Removal:
    """One step of selection: the index of the block that left, its test, and the AIC afterwards."""

    block: int
    chi2: float
    aic: float


def select_backward(sample: Sample, blocks: Sequence[Block], columns: Ints) -> tuple[Ints, list[Removal]]:
    """Starting from `columns`, drop the block with the least χ² − 2·df, until that is positive for all.

    Gives the columns kept, and the steps. Columns in none of the blocks always stay, and a predictor stays while an
    interaction holds it. χ² is the likelihood ratio, with the supremum under separation, or else robust Wald.
    """
    left, path = dict(enumerate(blocks)), []
    fit = maximise(sample.keep(columns))
    while left:
        free = free_blocks(left)
        current = sample.keep(columns)
        groups = column_groups([left[i] for i in free], columns, sample.x.shape[1])
        saving = 2 * np.array([len(group) for group in groups])
        if sample.needs_sandwich:
            chi2 = drop_tests(current, estimate(current, start=fit.beta if is_regular(fit) else None), groups)
        else:
            chi2 = _contending_ratios(current, fit, groups, saving)
        best = weakest(chi2, saving)
        if best is None:
            break
        del left[free[best]]
        columns = np.delete(columns, groups[best])
        before = supremum(sample, fit)
        fit = fit_without(current, fit, groups[best])
        after = supremum(sample, fit)
        test = float(chi2[best]) if sample.needs_sandwich else max(2 * (before - after), 0.0)
        path.append(Removal(free[best], test, 2 * (len(columns) - after)))
    return columns, path


def free_blocks(left: Mapping[int, Block]) -> list[int]:
    """Those that no interaction holds."""
    return [i for i, block in left.items() if not any(block.predictors < other.predictors for other in left.values())]


def column_groups(blocks: Sequence[Block], columns: Ints, width: int) -> list[Ints]:
    """Where each block's columns are among `columns`, which are some of `width`."""
    member = np.zeros((len(blocks), width), bool)
    for row, block in zip(member, blocks, strict=True):
        row[block.columns] = True
    return [np.flatnonzero(row) for row in member[:, columns]]


def weakest(chi2: Floats, saving: Ints) -> int | None:
    """The group whose loss lowers AIC most, or the earliest of several. None if the loss of each would raise it."""
    best = int((chi2 - saving).round(TIE_DECIMALS).argmin())
    return None if chi2[best] > saving[best] else best


def _contending_ratios(sample: Sample, fit: Fit, groups: Sequence[Ints], saving: Ints) -> Floats:
    """Each group's χ² where that is needed to tell which should leave, and otherwise a lower bound that does as well.

    With q = xᵀH⁻¹x and D² = Wald's χ² × max q, the likelihood ratio lies between 2(e^∓D ± D − 1) / max q. That holds
    because no row's μ(1 − μ) changes faster than e^|Δη| (Bach 2010).
    """
    if not is_regular(fit):
        return likelihood_ratios(sample, fit, groups)
    moves = np.array([move_to_zero(fit, group) for group in groups])
    largest_q = quadratic(sample.x, fit.inverse).max()
    reach = np.sqrt(np.abs(np.vecdot(moves @ fit.point.information, moves)) * largest_q)
    chi2: Floats = 2 * (np.expm1(-reach) + reach) / largest_q
    upper = 2 * (np.expm1(np.minimum(reach, FURTHEST_REACH)) - reach) / largest_q
    surest_change = (np.where(reach < FURTHEST_REACH, upper, np.inf) - saving).min()
    contenders = np.flatnonzero(chi2 - saving <= min(surest_change, 0) + BOUND_MARGIN)
    if len(contenders) > 1 or surest_change > -BOUND_MARGIN:
        chi2[contenders] = likelihood_ratios(sample, fit, [groups[i] for i in contenders.tolist()])
    return chi2
