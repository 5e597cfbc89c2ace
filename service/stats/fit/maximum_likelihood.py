"""Maximum likelihood, and its likelihood-ratio tests."""

from collections.abc import Sequence

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.fit.interface import Estimate, Estimator, FitOptions
from service.stats.fit.likelihood import Sample, likelihood, losses
from service.stats.fit.newton import LONGEST_STEP, WORST_CONDITION, Fit, constrained_inverse, maximise, refine_whitened
from service.stats.fit.separation import Separated, separates, separating_columns, separating_direction
from service.stats.shortcuts import chord
from service.stats.shortcuts.reference import ReferenceFit


def maximum_or_direction(sample: Sample, options: FitOptions) -> Estimate | Floats:
    """The estimate or, where none exists, a direction in which the likelihood rises for ever."""
    if options.suspect is not None and separates(sample, options.suspect):
        return options.suspect
    fit = maximise(sample, options.start)
    if (direction := separating_direction(sample, fit)) is not None:
        return direction
    if not fit.is_well_conditioned:
        fit = refine_whitened(likelihood, sample, fit)
    return Estimate("ml", fit.checked().beta, fit)


def likelihood_ratios(sample: Sample, fit: Fit, groups: Sequence[Ints]) -> Floats:
    """2(ℓ − ℓ without the group), for each group of columns. The reduced fits go in one batch where they can."""
    reduced = np.full((len(groups), len(fit.step)), np.nan)
    if is_regular(fit) and len(groups):
        starts = np.array([move_to_zero(fit, group) for group in groups])
        inverses = np.array([constrained_inverse(fit.inverse, group) for group in groups])
        reduced = chord.solve(ReferenceFit(sample, fit), inverses, starts, usable=np.ones(len(groups), bool))
    values = [
        supremum(sample, fit_without(sample, fit, group))
        if np.isnan(beta[0])
        else sample.log_likelihood(sample.logits(beta))
        for group, beta in zip(groups, reduced, strict=True)
    ]
    return np.array([max(2 * (supremum(sample, fit) - value), 0.0) for value in values])


def is_regular(fit: Fit) -> bool:
    """Whether others can start from the fit. On scaled columns this bounds xᵀH⁻¹x, which separation inflates."""
    return fit.converged and 0 < np.trace(fit.inverse) * len(fit.point.eta) * len(fit.step) < WORST_CONDITION


def supremum(sample: Sample, fit: Fit) -> float:
    """The least upper bound of ℓ.

    If all rows together lose less than any one would at a risk of ½, every row is on its own side of the boundary,
    and a multiple of β brings ℓ as near to 0 as one likes. An offset does not grow with β, so it proves no such thing.
    """
    is_separated = sample.offset is None and fit.point.value > sample.least_weight * np.log(0.5)
    return 0.0 if is_separated else fit.point.value


def fit_without(sample: Sample, fit: Fit, group: Ints) -> Fit:
    """Start from `fit`, so that separated rows need not creep out again, unless that fits some row very badly."""
    start = np.delete(fit.beta + (move_to_zero(fit, group) if is_regular(fit) else 0), group)
    rest = sample.keep(np.delete(np.arange(sample.x.shape[1]), group))
    is_near = losses(rest.logits(start), rest.y).max() < LONGEST_STEP
    return maximise(rest, start if is_near else None)


def move_to_zero(fit: Fit, group: Ints) -> Floats:
    """−V[:, g] V[g, g]⁻¹ β[g], with V = H⁻¹: to the top of the likelihood's quadratic form where the group is zero."""
    columns, beta = fit.inverse[:, group], fit.point.beta[group]
    return -columns @ (beta / columns[group[0]] if len(group) == 1 else np.linalg.solve(columns[group], beta))


def _estimate(sample: Sample, options: FitOptions) -> Estimate:
    found = maximum_or_direction(sample, options)
    if not isinstance(found, Estimate):
        raise Separated(separating_columns(sample))
    return found


MAXIMUM_LIKELIHOOD = Estimator(
    title="Maximum likelihood",
    fit=_estimate,
    intervals="wald",
    ratio_tests=likelihood_ratios,
    is_maximum_likelihood=True,
    refuses_separation=True,
)
