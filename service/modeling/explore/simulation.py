"""The simulation study: how estimates and their intervals behave over many samples from one population."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from service.modeling.explore.population import Population, Size
from service.modeling.work import Work
from service.settings import usable_cores
from service.stats.arrays import Floats, to_units
from service.stats.cost import pass_seconds
from service.stats.fit.likelihood import Z95, Sample
from service.stats.shortcuts.sample_batch import fit_alone, fit_batch

BATCH_CELLS = 2**17
"""A batch of samples fits a core's own cache. Each batch has its own seed, so changing this changes every draw."""

PASSES_ALONE = 50
"""What a sample costs that its batch could not settle, with the check for separation."""

REMEDY = "Ask for fewer `replicates` or `sizes`."


class SimulationRequest(Population):
    """Draw `replicates` samples of each of the `sizes` from the population, and fit each."""

    sizes: list[Size] = Field(min_length=1, max_length=50)
    replicates: int = Field(ge=2, le=1_000_000, strict=True)
    """The number of samples of each size."""


class SamplingDistribution(TypedDict):
    """`see` is the standard deviation of the estimates. `coverage` is the share of Wald intervals that hold `true`."""

    term: str
    true: float
    mean: float | None
    see: float | None
    mean_std_error: float | None
    coverage: float | None


class SimulatedSampleSize(TypedDict):
    """`n_separated` counts the samples with no single finite maximum. They are left out of the summaries."""

    n: int
    n_separated: int
    coefficients: list[SamplingDistribution]


class SimulationResult(TypedDict):
    replicates: int
    seed: int
    results: list[SimulatedSampleSize]


def simulate(study: SimulationRequest, work: Work) -> SimulationResult:
    study.check(max(study.sizes), work.limits)
    work.reserve(study.replicates * sum(_seconds(n, len(study.coefficients)) for n in study.sizes), REMEDY)
    results = [_summarise(study, n, work) for n in study.sizes]
    return {"replicates": study.replicates, "seed": study.seed, "results": results}


def _seconds(n: int, width: int) -> float:
    """One sample in a batch, drawn and fitted."""
    iterations = 4 + min(100 * width / n, 26)
    return 1e-8 * n * width + iterations * (1e-6 + n * (4e-9 + 2e-9 * width + 6e-11 * width**2) + 3e-8 * width**2)


def _summarise(study: SimulationRequest, n: int, work: Work) -> SimulatedSampleSize:
    """Running sums keep the memory small. They are of the errors, so that the variance loses no digits."""
    truth = np.array(study.coefficients)
    sums = np.zeros((4, len(truth)))
    n_fitted = 0
    for estimates, std_errors in _estimates(study, n, work):
        errors = estimates - truth
        is_covered = np.abs(errors) <= Z95 * std_errors
        sums += np.sum([errors, errors**2, std_errors, is_covered], axis=1)
        n_fitted += len(errors)
    with np.errstate(invalid="ignore", divide="ignore"):
        bias, mean_square, mean_std_error, coverage = sums / n_fitted
        variance = (mean_square - bias**2) * n_fitted / (n_fitted - 1) if n_fitted > 1 else np.full(len(truth), np.nan)
        spread = np.sqrt(variance)
    coefficients = [
        SamplingDistribution(
            term=term,
            true=true,
            mean=float(true + bias[j]),
            see=float(spread[j]),
            mean_std_error=float(mean_std_error[j]),
            coverage=float(coverage[j]),
        )
        for j, (term, true) in enumerate(study.truth.items())
    ]
    return {"n": n, "n_separated": study.replicates - n_fitted, "coefficients": coefficients}


def _estimates(study: SimulationRequest, n: int, work: Work) -> Iterator[tuple[Floats, Floats]]:
    """Batch by batch, the estimates and standard errors (m, p) of the samples that have them."""
    width = len(study.coefficients)
    size = max(1, BATCH_CELLS // (max(n, width) * width))
    batches = [range(study.replicates)[first : first + size] for first in range(0, study.replicates, size)]
    # A sample too large for a batch goes alone, so that memory is that of one.
    with ThreadPoolExecutor(usable_cores() if size > 1 else 1) as cores:
        for batch, found in zip(batches, cores.map(partial(_fit, study, n, work), batches), strict=True):
            work.finish(len(batch) * _seconds(n, width))
            yield found


def _fit(study: SimulationRequest, n: int, work: Work, batch: range) -> tuple[Floats, Floats]:
    """Draw one batch, fit it on centred and scaled features, and carry the results back to their own units."""
    x, y = study.draw(np.random.default_rng([study.seed, n, batch.start]), len(batch), n)
    centre, scale = np.array([(0, 1), *(feature.moments for feature in study.features)]).T
    x[:, 1:] -= centre[1:, None]
    x[:, 1:] *= 1 / scale[1:, None]
    truth = scale * study.coefficients
    truth[0] += centre @ study.coefficients
    fits, rest = fit_batch(x, y, truth)
    work.reserve(len(rest) * PASSES_ALONE * pass_seconds(n, len(truth)), REMEDY)
    for place in rest:
        fit_alone(fits, place, Sample(x=x[place].T, y=y[place]))
    to_user = to_units(centre, scale)
    variances = np.vecdot(to_user @ fits.covariance[fits.exist], to_user)
    return fits.beta[fits.exist] @ to_user.T, np.sqrt(variances)
