"""A procedure on several imputed samples, which must all end at the same terms and the same penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from service.stats.arrays import Ints
from service.stats.fit.estimators import covariance
from service.stats.fit.interface import Estimate
from service.stats.fit.likelihood import Sample
from service.stats.fit.procedure import Development, Procedure
from service.stats.fit.rubin import Pooled
from service.stats.fit.selection import Removal, column_groups, free_blocks, weakest

TUNING_SAMPLES = 5
"""A penalty is tuned on this many of the samples. More would cost much, and change it little."""


@dataclass(frozen=True, eq=False)
class PooledDevelopment(Development):
    """`estimate` has the mean of the coefficients. `fits` has each sample's own, and is empty for the lasso."""

    fits: Sequence[Estimate]


def develop_pooled(procedure: Procedure, samples: Sequence[Sample], origins: Ints) -> PooledDevelopment:
    """`origins` (n,) is the same for the copies of one row, as a bootstrap makes them."""
    width = samples[0].x.shape[1]
    columns = reduce(np.intersect1d, map(procedure.estimable_columns, samples))
    path = list[Removal]()
    if procedure.select:
        columns, path = _select_backward(procedure, samples, columns)
    if procedure.is_tuned:
        tuned = procedure.fit(_stacked(samples[:TUNING_SAMPLES], origins), columns)
        procedure = replace(procedure, penalty=tuned.penalty)
    if procedure.estimator.is_sparse:
        # Fits of their own would each drop other terms, and their mean would drop none (Du et al. 2022).
        found = procedure.fit(_stacked(samples, origins), columns)
        stacked = procedure.without_zeros(Development(width, columns, found, path))
        return PooledDevelopment(width, stacked.columns, stacked.estimate, path, [])
    fits = _fit_each(procedure, samples, columns)
    mean = replace(fits[0], beta=np.mean([fit.beta for fit in fits], axis=0))
    return PooledDevelopment(width, columns, mean, path, fits)


def pool(samples: Sequence[Sample], columns: Ints, fits: Sequence[Estimate]) -> Pooled:
    """From each sample's fit to these columns."""
    spreads = [covariance(sample.keep(columns), fit) for sample, fit in zip(samples, fits, strict=True)]
    first = samples[0]
    n_units = len(first.y) if first.patients is None else len(np.unique(first.patients))
    return Pooled(np.array([fit.beta for fit in fits]), np.mean(spreads, axis=0), max(n_units - len(columns), 1))


def _fit_each(procedure: Procedure, samples: Sequence[Sample], columns: Ints) -> list[Estimate]:
    """All by one estimator: if any sample is separated, all take the one that it fell back on."""
    procedure = replace(procedure, select=False)
    fits, near = list[Estimate](), None
    for sample in samples:
        found = procedure.fit(sample, columns, near)
        if found.separation is not None:
            again = _fit_each(replace(procedure, choice=found.estimator), samples, columns)
            return [replace(fit, separation=found.separation) for fit in again]
        fits.append(found)
        near = near or Development(sample.x.shape[1], columns, found, [])
    return fits


def _select_backward(procedure: Procedure, samples: Sequence[Sample], columns: Ints) -> tuple[Ints, list[Removal]]:
    """As `select_backward`, with the pooled Wald χ² (Wood, White and Royston 2008). AIC is the samples' mean."""
    left = {procedure.blocks.index(block): block for block in procedure.removable}
    fits, path = _fit_each(Procedure(), samples, columns), []
    while left:
        free, pooled = free_blocks(left), pool(samples, columns, fits)
        groups = column_groups([left[i] for i in free], columns, samples[0].x.shape[1])
        chi2 = np.array([pooled.chi2(group) if len(group) else 0.0 for group in groups])
        best = weakest(chi2, 2 * np.array([len(group) for group in groups]))
        if best is None:
            break
        del left[free[best]]
        columns = np.delete(columns, groups[best])
        fits = _fit_each(Procedure(), samples, columns)
        values = [own.log_likelihood(fit.fit.point.eta) for own, fit in zip(samples, fits, strict=True)]
        path.append(Removal(free[best], float(chi2[best]), 2 * (len(columns) - float(np.mean(values)))))
    return columns, path


def _stacked(samples: Sequence[Sample], origins: Ints) -> Sample:
    """One sample whose ℓ is the mean of theirs, and in which all versions of a row are one patient's."""
    first, count = samples[0], len(samples)
    offsets = [sample.offset for sample in samples if sample.offset is not None]
    return Sample(
        x=np.hstack([sample.x.T for sample in samples]).T,
        y=np.tile(first.y, count),
        weights=np.tile(first.weighted(np.full(len(first.y), 1 / count)), count),
        offset=np.concatenate(offsets) if offsets else None,
        patients=np.tile(origins if first.patients is None else first.patients, count),
    )
