"""Tests of groups of coefficients, and backward selection by AIC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Floats, Ints, quadratic
from service.stats.fit.estimators import Estimate, covariance, estimate
from service.stats.fit.firth import penalised_chi2
from service.stats.fit.likelihood import Sample, losses
from service.stats.fit.newton import LONGEST_STEP, Fit, constrained_inverse, maximise
from service.stats.shortcuts.chord import Neighbourhood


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


def drop_tests(sample: Sample, found: Estimate, groups: Sequence[Ints]) -> Floats:
    """χ² for each group of columns: robust Wald with several rows per patient, else (penalised) likelihood ratio."""
    if sample.patients is not None:
        spread, beta = covariance(sample, found), found.beta
        return np.array([beta[g] @ np.linalg.pinv(spread[np.ix_(g, g)], hermitian=True) @ beta[g] for g in groups])
    if found.estimator == "firth":
        return np.array([penalised_chi2(sample, found.fit, group) for group in groups])
    return _likelihood_ratios(sample, found.fit, groups)


def select_backward(sample: Sample, blocks: Sequence[Block], columns: Ints) -> tuple[Ints, list[Removal]]:
    """Starting from `columns`, drop the block whose loss lowers AIC most, until none does. Gives the columns kept.

    A predictor stays while an interaction holds it. Under separation AIC uses the likelihood's supremum.
    """
    left, path = dict(enumerate(blocks)), []
    fit = maximise(sample.keep(columns))
    while left:
        free = free_blocks(left)
        member = np.zeros((len(free), sample.x.shape[1]), bool)
        for row, i in enumerate(free):
            member[row, left[i].columns] = True
        groups, current = [np.flatnonzero(row) for row in member[:, columns]], sample.keep(columns)
        saving = 2 * np.array([len(group) for group in groups])
        if sample.patients is None:
            chi2 = _contending_ratios(current, fit, groups, saving)
        else:
            chi2 = drop_tests(current, estimate(current), groups)
        best = int((chi2 - saving).round(8).argmin())  # Separation makes ties, which rounding error must not break.
        if chi2[best] > saving[best]:
            break
        del left[free[best]]
        columns, before = np.delete(columns, groups[best]), _supremum(fit)
        fit = _fit_without(current, fit, groups[best])
        test = max(2 * (before - _supremum(fit)), 0.0) if sample.patients is None else float(chi2[best])
        path.append(Removal(free[best], test, 2 * (len(columns) - _supremum(fit))))
    return columns, path


def free_blocks(left: Mapping[int, Block]) -> list[int]:
    """Those that no interaction holds."""
    return [i for i, block in left.items() if not any(block.predictors < other.predictors for other in left.values())]


def is_regular(fit: Fit) -> bool:
    """Whether others can start from the fit. Separation takes some q past 10¹², and scaled columns bound q by this."""
    return fit.converged and 0 < np.trace(fit.inverse) * len(fit.point.eta) * len(fit.step) < 1e11


def _supremum(fit: Fit) -> float:
    """Above log ½ every row is on its own side, and ℓ can be brought as near to 0 as one likes."""
    return 0.0 if fit.point.value > np.log(0.5) else fit.point.value


def _fit_without(sample: Sample, fit: Fit, group: Ints) -> Fit:
    """Start from `fit`, so that separated rows need not creep out again, unless that fits some row very badly."""
    start = np.delete(fit.beta + (_move_to_zero(fit, group) if is_regular(fit) else 0), group)
    rest = sample.keep(np.delete(np.arange(sample.x.shape[1]), group))
    return maximise(rest, start if losses(rest.logits(start), rest.y).max() < LONGEST_STEP else None)


def _move_to_zero(fit: Fit, group: Ints) -> Floats:
    """To the highest point of the likelihood's quadratic form at which these coefficients are zero."""
    pull, beta = fit.inverse[:, group], fit.point.beta[group]
    return -pull @ (beta / pull[group[0]] if len(group) == 1 else np.linalg.solve(pull[group], beta))


def _contending_ratios(sample: Sample, fit: Fit, groups: Sequence[Ints], saving: Ints) -> Floats:
    """Each group's χ² where that is needed to tell which should leave, and otherwise a bound that does as well.

    With D² = Wald's χ² × max q, the likelihood ratio lies between 2(e^∓D ± D − 1) / max q.
    """
    if not is_regular(fit):
        return _likelihood_ratios(sample, fit, groups)
    moves, largest = np.array([_move_to_zero(fit, group) for group in groups]), quadratic(sample.x, fit.inverse).max()
    reach = np.sqrt(np.abs(np.vecdot(moves @ fit.point.information, moves)) * largest)
    chi2: Floats = 2 * (np.expm1(-reach) + reach) / largest
    most = np.where(reach < 30, 2 * (np.expm1(np.minimum(reach, 30)) - reach) / largest, np.inf) - saving
    contenders = np.flatnonzero(chi2 - saving <= min(most.min(), 0) + 1e-6)
    if len(contenders) > 1 or most.min() > -1e-6:
        chi2[contenders] = _likelihood_ratios(sample, fit, [groups[i] for i in contenders.tolist()])
    return chi2


def _likelihood_ratios(sample: Sample, fit: Fit, groups: Sequence[Ints]) -> Floats:
    beta, inverse = fit.point.beta, fit.inverse
    reduced, settled = np.zeros((len(groups), len(beta))), np.zeros(len(groups), bool)
    if is_regular(fit) and len(groups):
        starts = np.array([_move_to_zero(fit, group) for group in groups])
        inverses = np.array([constrained_inverse(inverse, group) for group in groups])
        reduced, settled = Neighbourhood(sample, fit).settle(inverses, None, starts, ~settled)
    values = [
        -losses(sample.logits(coefficients), sample.y).sum() if done else _supremum(_fit_without(sample, fit, group))
        for group, coefficients, done in zip(groups, reduced, settled, strict=True)
    ]
    return np.array([max(2 * (_supremum(fit) - value), 0.0) for value in values])
