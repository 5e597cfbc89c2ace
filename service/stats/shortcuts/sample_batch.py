"""Maximum likelihood for many small samples at once, each Newton step being a few array operations for all."""

from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, independent_columns, invert
from service.stats.fit.likelihood import Sample
from service.stats.fit.newton import maximise
from service.stats.fit.separation import LARGEST_VARIANCE, ROUNDING, separating_direction

DECREMENT_PER_ROW = 1e-8
"""Where Newton's method stops, much as in R's glm. The last step is still taken, so far less than that is left."""

USUAL_ITERATIONS = 6
"""From a good guess, a sample that needs more is started again from zero, and is then watched for separation."""

MOST_ITERATIONS = 30
"""A sample that has not settled by then gets the ordinary fit."""

JITTER_PER_ROW = 1e-14
"""Added to the diagonal of H, so that a singular sample does not fail the whole batch."""


@dataclass(frozen=True, eq=False)
class SampleFits:
    """β (m, p) and H⁻¹ (m, p, p) of m samples. Both are NaN where the likelihood has no single finite maximum."""

    beta: Floats
    covariance: Floats

    @property
    def exist(self) -> Bools:
        return ~np.isnan(self.beta[:, 0])


def fit_batch(x: Floats, y: Floats, guess: Floats) -> tuple[SampleFits, Ints]:
    """For x (m, p, n), ones then scaled terms, and y (m, n). Also gives the samples that are left for `fit_alone`.

    The steps are not damped. That saves iterations from a good `guess`, and seldom fails from zero.
    """
    n_samples, width = x.shape[:2]
    fits = SampleFits(np.full((n_samples, width), np.nan), np.full((n_samples, width, width), np.nan))
    with np.errstate(all="ignore"):
        rest = _newton(fits, np.arange(n_samples), x, y, guess, USUAL_ITERATIONS)
        return fits, _newton(fits, rest, x[rest], y[rest], np.zeros(width), MOST_ITERATIONS)


def fit_alone(fits: SampleFits, place: int, sample: Sample) -> None:
    """Fill in one sample by the ordinary fit, if it has a single finite maximum."""
    if independent_columns(sample.x.T @ sample.x).all():
        fit = maximise(sample)
        if fit.converged and separating_direction(sample, fit) is None:
            fits.beta[place] = fit.beta
            fits.covariance[place] = fit.inverse


def _newton(fits: SampleFits, places: Ints, x: Floats, y: Floats, start: Floats, most_iterations: int) -> Ints:
    """Fill in the `places` whose maximum is proved, and give back those that are not proved separated either.

    As in `fit/separation.py`, a maximum exists if the Newton decrement times the largest q = xᵀH⁻¹x is below ¼.
    """
    beta = np.tile(start, (len(y), 1))
    longest_row = len(start) * max(x.max(initial=1), -x.min(initial=0)) ** 2
    for iteration in range(most_iterations):
        if not len(places):
            break
        gradient, inverse = _derivatives(x, y, beta)
        step = np.matvec(inverse, gradient)
        beta += step
        decrement = np.abs(np.vecdot(step, gradient))
        largest_q = longest_row * np.abs(inverse).sum(axis=(1, 2))  # A bound that needs no pass over the rows.
        has_maximum = (decrement * largest_q < 0.25) & (largest_q < LARGEST_VARIANCE)
        done = has_maximum & (decrement < DECREMENT_PER_ROW * y.shape[1])
        fits.beta[places[done]] = beta[done]
        fits.covariance[places[done]] = inverse[done]
        if iteration >= USUAL_ITERATIONS:
            done |= _separates(x, y, beta) | _separates(x, y, step)
        if done.any():
            places, x, y, beta = (array[~done] for array in (places, x, y, beta))
    return places


def _derivatives(x: Floats, y: Floats, beta: Floats) -> tuple[Floats, Floats]:
    """∇ℓ (m, p) and H⁻¹ (m, p, p). One array is reused from the log-odds to the variances."""
    cells = (-beta[:, None] @ x)[:, 0]
    np.exp(cells, out=cells)
    cells += 1
    risks = np.reciprocal(cells, out=cells)
    gradient = np.matvec(x, y - risks)
    variances = np.multiply(risks, 1 - risks, out=cells)
    information = np.nan_to_num((x * variances[:, None]) @ x.mT, copy=False)
    return gradient, invert(information + JITTER_PER_ROW * y.shape[1] * np.eye(x.shape[1]))


def _separates(x: Floats, y: Floats, direction: Floats) -> Bools:
    """For each sample, whether its direction (m, p) fits some row better and none worse."""
    margins = (2 * y - 1) * np.vecmat(direction, x)
    widest = margins.max(axis=1)
    found: Bools = (widest > 0) & (margins.min(axis=1) >= -ROUNDING * widest)
    return found
