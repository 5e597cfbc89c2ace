"""Draws of the gaps that agree with the model that will be fitted to them (Bartlett et al. 2015).

A gap x is drawn from f(x | the row's other inputs) · P(y | all its inputs). The first factor is a multivariate normal.
The second is the logistic model itself, so its splines, interactions and offset shape the draws. Each imputation is a
chain that refits both to its completed rows, then redraws the gaps of each input in turn. The parameters are drawn
by giving every patient a new random weight in each cycle, which is the Bayesian bootstrap (Rubin 1981).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, log

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, invert
from service.stats.fit.likelihood import Sample, expit
from service.stats.fit.newton import maximise
from service.stats.imputation.gaussian import LEAST_SHRINKAGE
from service.stats.imputation.lattice import POINTS
from service.stats.imputation.variables import Continuous, ImputedVariable, column_slices, to_columns

BATCH_CELLS = 2**21
"""Chains run together while their terms take about this many cells."""

START_LEFT = 0.02
"""A chain runs until about this share of its start's error is left."""

FEWEST_CYCLES = 4
MOST_CYCLES = 60

START_TOLERANCE = 0.01
"""On λ², for the fit that the chains start from. After that, one Newton step in each cycle follows the changes."""

LONGEST_STEP = 1.0
"""The root mean square of a Newton step's change in the log-odds, past which it may overshoot."""

PRIOR_VARIANCE = 25.0
"""Of the log-odds among patients. The prior is worth about p/6 rows, and keeps the slopes finite under separation."""

LEAST_RIDGE = 1e-6
"""For terms that a fold has made collinear."""

LEAST_CHANCE = 0.05
"""Times a level's overall share. A linear model of an indicator can give a chance below zero."""

PROPOSALS = (1, 2, 6, 24, 128)
"""For each gap that is still open, in each round of rejection sampling. One that none fits keeps its last value."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """Some of the model's terms, as a function of some of the inputs.

    `encode` maps values (inputs, n) to standardised terms (columns, n). Column p, after the last term, is the offset.
    That is NaN where the values give no terms.
    """

    inputs: Ints
    columns: Ints
    encode: Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False, kw_only=True)
class IncompleteRows:
    """Rows with `gaps` (inputs, n). `values` and `sample` hold one filling of them.

    `complete` gives rows' completions without regard to the outcome, at some of the lattice's points. For each input
    with gaps, `terms_of` has the terms that depend on it.
    """

    sample: Sample
    variables: Sequence[ImputedVariable]
    values: Floats
    gaps: Bools
    complete: Callable[[Floats, Ints], Floats]
    all_terms: Encoder
    terms_of: Mapping[int, Encoder]

    def take(self, rows: Ints) -> "IncompleteRows":
        return replace(self, sample=self.sample.take(rows), values=self.values[:, rows], gaps=self.gaps[:, rows])

    @property
    def n_cycles(self) -> int:
        """Each cycle leaves about the fraction of missing information of the error, taken as √(share missing)."""
        rate = float(self.gaps.mean(axis=1).max()) ** 0.5
        cycles = ceil(log(START_LEFT) / log(rate)) if 0 < rate < 1 else 0
        return min(max(cycles, FEWEST_CYCLES), MOST_CYCLES)


def draw_imputations(data: IncompleteRows, count: int, rng: np.random.Generator) -> Iterator[Sample]:
    """`count` completed samples, each from a chain of its own."""
    size = max(BATCH_CELLS // data.sample.x.size, 1)
    start = maximise(data.sample, penalty=data.sample.x.shape[1] / PRIOR_VARIANCE, tolerance=START_TOLERANCE).beta
    for first in range(0, count, size):
        chains = _Chains(data, start, min(size, count - first), rng)
        for _ in range(data.n_cycles):
            chains.cycle()
        for terms in chains.terms:
            yield replace(data.sample, x=terms[:-1].T, offset=None if data.sample.offset is None else terms[-1])


class _Chains:
    """m chains. `values` is (m, inputs, n), `columns` (m, d, n), `terms` (m, p + 1, n) and `beta` (m, p + 1).

    The last term is the offset, whose coefficient stays 1.
    """

    def __init__(self, data: IncompleteRows, start: Floats, n_chains: int, rng: np.random.Generator) -> None:
        sample, self.data, self.rng = data.sample, data, rng
        n_rows, width = sample.x.shape
        self.patients = np.arange(n_rows) if sample.patients is None else sample.patients
        self.slices = column_slices(data.variables)
        values, terms = _start(data, n_chains, rng)
        self.values, self.columns, self.terms = (
            np.ascontiguousarray(array.transpose(2, 0, 1))
            for array in (values, to_columns(data.variables, values), terms)
        )
        self.beta = np.tile(np.append(start, 1), (n_chains, 1))
        # Zellner's prior, on the terms' covariance, treats a spline's nearly collinear terms as fairly as others.
        self.products = sample.x.T @ sample.x / n_rows
        centre = self.products[0]
        self.prior = (self.products - np.outer(centre, centre)) * width / PRIOR_VARIANCE + LEAST_RIDGE * np.eye(width)

    def cycle(self) -> None:
        chances = self.rng.exponential(size=(len(self.beta), self.patients.max() + 1))
        weights = self.data.sample.weighted(chances[:, self.patients])
        self._refit_outcome(weights)
        mean, precision = self._moments(weights)
        eta = np.vecmat(self.beta, self.terms)
        for j in self.data.terms_of:
            self._redraw(j, mean, precision, eta)

    def _refit_outcome(self, weights: Floats) -> None:
        """One Newton step of each chain's logistic model, with its own weights (m, n)."""
        x, slopes = self.terms[:, :-1], self.beta[:, :-1]
        risk = expit(np.vecmat(self.beta, self.terms))
        gradient = np.matvec(x, weights * (self.data.sample.y - risk)) - slopes @ self.prior
        information = _grams(x, weights * risk * (1 - risk)) + self.prior
        step = np.linalg.solve(information, gradient[:, :, None])[:, :, 0]
        length = np.sqrt(np.abs(np.vecdot(step @ self.products, step)))
        slopes += step / np.maximum(length / LONGEST_STEP, 1)[:, None]

    def _moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each chain's weighted mean (m, d) and precision (m, d, d) of the columns."""
        shares = weights / weights.sum(axis=1, keepdims=True)
        mean = np.matvec(self.columns, shares)
        covariance = _grams(self.columns, shares) - mean[:, :, None] * mean[:, None, :]
        width, n_rows = self.columns.shape[1:]
        # With nearly as many columns as rows, each would otherwise seem to follow exactly from the rest.
        shrinkage = LEAST_SHRINKAGE + (width / n_rows) ** 4
        ridge = shrinkage * covariance.diagonal(axis1=1, axis2=2) + LEAST_RIDGE
        return mean, invert(covariance + ridge[:, :, None] * np.eye(width))

    def _redraw(self, j: int, mean: Floats, precision: Floats, eta: Floats) -> None:
        """Draw the gaps of input j, and keep the log-odds `eta` (m, n) up to date.

        A proposal from f is accepted with the chance P(y | inputs), which makes it an exact draw.
        """
        variable, encoder, own = self.data.variables[j], self.data.terms_of[j], self.slices[j]
        rows = np.flatnonzero(self.data.gaps[j])
        covariance = invert(precision[:, own, own])
        regression = covariance @ precision[:, own]
        present = self.columns[:, :, rows]
        expected = present[:, own] - regression @ present + regression @ mean[:, :, None]

        # From here on, one flat axis runs over the gaps of every chain.
        chain, row = np.repeat(np.arange(len(mean)), len(rows)), np.tile(rows, len(mean))
        expected = expected.transpose(1, 0, 2).reshape(variable.width, len(row))
        if isinstance(variable, Continuous):
            propose = _normal_proposals(variable, expected[0], np.sqrt(covariance[chain, 0, 0]), self.rng)
        else:
            floor = LEAST_CHANCE * variable.shares(mean[:, own].T)[:, chain]
            propose = _level_proposals(np.maximum(variable.shares(expected), floor), self.rng)
        beta = self.beta[:, encoder.columns].T[:, chain]
        inputs = self.values[chain, encoder.inputs[:, None], row]
        terms = self.terms[chain, encoder.columns[:, None], row]
        rest = eta[chain, row] - np.einsum("cg,cg->g", beta, terms)
        side, place = 2 * self.data.sample.y[row] - 1, encoder.inputs.tolist().index(j)

        pending = np.arange(len(row))
        for count in PROPOSALS:
            tried = np.repeat(inputs[:, pending, None], count, axis=2)
            tried[place] = propose(pending, count)
            their_terms = encoder.encode(tried.reshape(len(tried), -1)).reshape(len(terms), len(pending), count)
            with np.errstate(invalid="ignore"):  # A derived column may have no value there.
                logits = rest[pending, None] + np.einsum("cg,cgk->gk", beta[:, pending], their_terms)
                accepted = self.rng.random(logits.shape) < expit(side[pending, None] * logits)
            accepted &= np.isfinite(logits)
            is_done = accepted.any(axis=1)
            done, first = np.flatnonzero(is_done), accepted.argmax(axis=1)[is_done]
            inputs[place, pending[done]] = tried[place, done, first]
            terms[:, pending[done]] = their_terms[:, done, first]
            pending = pending[~is_done]
            if not len(pending):
                break

        self.values[chain, j, row] = inputs[place]
        self.columns[chain, own, row] = variable.columns(inputs[place]).T
        self.terms[chain, encoder.columns[:, None], row] = terms
        eta[chain, row] = rest + np.einsum("cg,cg->g", beta, terms)


def _start(data: IncompleteRows, n_chains: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Values (inputs, n, m) drawn without the outcome, and their terms (p + 1, n, m)."""
    n_rows = len(data.sample.y)
    values = data.complete(np.where(data.gaps, np.nan, data.values), rng.integers(POINTS, size=(n_rows, n_chains)))
    terms = data.all_terms.encode(values.reshape(len(values), -1)).reshape(-1, n_rows, n_chains)
    # Where a derived column then has no value, start from the filled row.
    rows, chains = np.nonzero(np.isnan(terms[-1]))
    if len(rows):
        values[:, rows, chains] = data.values[:, rows]
        terms[:, rows, chains] = data.all_terms.encode(data.values[:, rows])
    return values, terms


Proposals = Callable[[Ints, int], Floats]
"""For some of the gaps, so many values each."""


def _normal_proposals(variable: Continuous, mean: Floats, deviation: Floats, rng: np.random.Generator) -> Proposals:
    def propose(gaps: Ints, count: int) -> Floats:
        scores = mean[gaps, None] + deviation[gaps, None] * rng.standard_normal((len(gaps), count))
        return variable.value(scores[None])

    return propose


def _level_proposals(chances: Floats, rng: np.random.Generator) -> Proposals:
    """`chances` is (levels, gaps), and need not sum to 1."""
    cumulative = chances.cumsum(axis=0)
    cumulative = cumulative[:-1] / cumulative[-1]

    def propose(gaps: Ints, count: int) -> Floats:
        levels: Floats = (cumulative[:, gaps, None] <= rng.random((len(gaps), count))).sum(axis=0, dtype=float)
        return levels

    return propose


def _grams(x: Floats, weights: Floats) -> Floats:
    """X diag(weights) Xᵀ for each x (m, p, n). One chain at a time stays in the cache."""
    scaled = (own * root for own, root in zip(x, np.sqrt(weights), strict=True))
    return np.array([own @ own.T for own in scaled])
