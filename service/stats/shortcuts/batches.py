"""Maximum likelihood for many small samples at once, each Newton step being a few array operations for all."""

from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, independent_columns, invert
from service.stats.fit.likelihood import Sample
from service.stats.fit.newton import maximise
from service.stats.fit.separation import LARGEST_VARIANCE, ROUNDING, separating_direction

TOLERANCE = 1e-8  # For each row, much as in R's glm.
USUAL_ITERATIONS = 6
MOST_ITERATIONS = 30


@dataclass(frozen=True, eq=False)
class Fits:
    """β (m, p) and H⁻¹ (m, p, p) of m samples. Both are NaN where the likelihood has no single finite maximum."""

    beta: Floats
    covariance: Floats

    @property
    def exist(self) -> Bools:
        return ~np.isnan(self.beta[:, 0])


def fit_batch(x: Floats, y: Floats, guess: Floats) -> tuple[Fits, Ints]:
    """For x (m, p, n), ones then scaled terms, and y (m, n). Also gives the samples that are left for `fit_alone`.

    The steps are not damped. That saves iterations from a good `guess`, and seldom fails from zero.
    """
    fits = Fits(np.full(x.shape[:2], np.nan), np.full((*x.shape[:2], x.shape[1]), np.nan))
    with np.errstate(all="ignore"):
        rest = _climb(fits, np.arange(len(y)), x, y, guess, USUAL_ITERATIONS)
        return fits, _climb(fits, rest, x[rest], y[rest], 0 * guess, MOST_ITERATIONS)


def fit_alone(fits: Fits, place: int, sample: Sample) -> None:
    if independent_columns(sample.x.T @ sample.x).all():
        fit = maximise(sample)
        if fit.converged and separating_direction(sample, fit) is None:
            fits.beta[place], fits.covariance[place] = fit.beta, fit.inverse


def _climb(fits: Fits, places: Ints, x: Floats, y: Floats, start: Floats, most_iterations: int) -> Ints:
    """Fill in the `places` whose maximum is proved, and give back those that are not proved separated either."""
    beta = np.tile(start, (len(y), 1))
    longest = len(start) * max(x.max(initial=1), -x.min(initial=0)) ** 2
    for iteration in range(most_iterations):
        if not len(places):
            break
        gradient, inverse = _derivatives(x, y, beta)
        step = np.matvec(inverse, gradient)
        beta += step
        # The proof of `separation._proves_maximum`, with a bound on q that needs no pass over the rows.
        decrement, largest = np.abs(np.vecdot(step, gradient)), longest * np.abs(inverse).sum(axis=(1, 2))
        settled = (decrement < np.minimum(TOLERANCE * y.shape[1], 0.25 / largest)) & (largest < LARGEST_VARIANCE)
        fits.beta[places[settled]], fits.covariance[places[settled]] = beta[settled], inverse[settled]
        if iteration >= USUAL_ITERATIONS:
            settled |= _separates(x, y, beta) | _separates(x, y, step)
        if settled.any():
            places, x, y, beta = (array[~settled] for array in (places, x, y, beta))
    return places


def _derivatives(x: Floats, y: Floats, beta: Floats) -> tuple[Floats, Floats]:
    """∇ℓ and H⁻¹, in place where that saves a pass."""
    risk = (-beta[:, None] @ x)[:, 0]
    np.exp(risk, out=risk)
    risk += 1
    np.reciprocal(risk, out=risk)
    gradient = np.matvec(x, y - risk)
    risk *= 1 - risk
    information = np.nan_to_num((x * risk[:, None]) @ x.mT, copy=False)
    return gradient, invert(information + 1e-14 * y.shape[1] * np.eye(x.shape[1]))


def _separates(x: Floats, y: Floats, direction: Floats) -> Bools:
    margins = (2 * y - 1) * np.vecmat(direction, x)
    widest = margins.max(axis=1)
    found: Bools = (widest > 0) & (margins.min(axis=1) >= -ROUNDING * widest)
    return found
