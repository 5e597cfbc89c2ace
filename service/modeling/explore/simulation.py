"""The simulation study: how estimates and their intervals behave over many samples from one population."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from service.modeling.explore.population import Population, Size
from service.modeling.work import Work
from service.stats.arrays import Floats, to_units
from service.stats.cost import pass_seconds
from service.stats.fit.likelihood import Z95, Sample
from service.stats.shortcuts.batches import fit_alone, fit_batch

BATCH_CELLS = 2**17
REMEDY = "Ask for fewer `replicates` or `sizes`."


class Study(Population):
    sizes: list[Size] = Field(min_length=1, max_length=50)
    replicates: int = Field(ge=2, le=1_000_000, strict=True)
    """The number of samples of each size."""


class Behaviour(TypedDict):
    """`see` is the standard deviation of the estimates. `coverage` is the share of Wald intervals that hold `true`."""

    term: str
    true: float
    mean: float | None
    see: float | None
    mean_std_error: float | None
    coverage: float | None


class AtSize(TypedDict):
    """`n_separated` counts the samples with no single finite maximum. They are left out of the summaries."""

    n: int
    n_separated: int
    coefficients: list[Behaviour]


class Findings(TypedDict):
    replicates: int
    seed: int
    results: list[AtSize]


def run_study(study: Study, work: Work) -> Findings:
    study.check(max(study.sizes), work.limits)
    work.reserve(study.replicates * sum(_seconds(n, len(study.coefficients)) for n in study.sizes), REMEDY)
    results = [_summarise(study, n, work) for n in study.sizes]
    return {"replicates": study.replicates, "seed": study.seed, "results": results}


def _seconds(n: int, width: int) -> float:
    """One sample in a batch, drawn and fitted."""
    iterations = 4 + min(100 * width / n, 26)
    return 1e-8 * n * width + iterations * (1e-6 + n * (4e-9 + 2e-9 * width + 6e-11 * width**2) + 3e-8 * width**2)


def _summarise(study: Study, n: int, work: Work) -> AtSize:
    truth, count = np.array(study.coefficients), 0
    sums = np.zeros((4, len(truth)))
    for estimates, std_errors in _estimates(study, n, work):
        errors = estimates - truth
        sums += np.sum([errors, errors**2, std_errors, np.abs(errors) <= Z95 * std_errors], axis=1)
        count += len(errors)
    with np.errstate(invalid="ignore", divide="ignore"):
        bias, square, std_error, coverage = sums / count
        see = np.sqrt((square - bias**2) * count / (count - 1)) if count > 1 else np.nan * bias
    columns = zip(study.truth, *np.array([truth, truth + bias, see, std_error, coverage]).tolist(), strict=True)
    coefficients = [
        Behaviour(term=term, true=true, mean=mean, see=spread, mean_std_error=stated, coverage=covered)
        for term, true, mean, spread, stated, covered in columns
    ]
    return {"n": n, "n_separated": study.replicates - count, "coefficients": coefficients}


def _estimates(study: Study, n: int, work: Work) -> Iterator[tuple[Floats, Floats]]:
    """Batch by batch, the estimates and standard errors (m, p) of the samples that have them."""
    width = len(study.coefficients)
    size = max(1, BATCH_CELLS // (max(n, width) * width))
    batches = [range(study.replicates)[first : first + size] for first in range(0, study.replicates, size)]
    # A sample too large for a batch goes alone, so that memory is that of one.
    with ThreadPoolExecutor(os.cpu_count() if size > 1 else 1) as cores:
        for batch, found in zip(batches, cores.map(partial(_fit, study, n, work), batches), strict=True):
            work.finish(len(batch) * _seconds(n, width))
            yield found


def _fit(study: Study, n: int, work: Work, batch: range) -> tuple[Floats, Floats]:
    x, y = study.draw(np.random.default_rng([study.seed, n, batch.start]), len(batch), n)
    centre, scale = np.array([(0, 1), *(feature.moments for feature in study.features)]).T
    x[:, 1:] -= centre[1:, None]
    x[:, 1:] *= 1 / scale[1:, None]
    truth, to_user = scale * study.coefficients, to_units(centre, scale)
    truth[0] += centre @ study.coefficients
    fits, rest = fit_batch(x, y, truth)
    work.reserve(len(rest) * 50 * pass_seconds(n, len(truth)), REMEDY)
    for place in rest:
        fit_alone(fits, place, Sample(x=x[place].T, y=y[place]))
    variances = np.vecdot(to_user @ fits.covariance[fits.exist], to_user)
    return fits.beta[fits.exist] @ to_user.T, np.sqrt(variances)
