"""A multivariate normal fitted to rows with gaps, and the expected value of each gap given the rest of its row."""

import numpy as np

from service.stats.arrays import Floats

SHRINKAGE = 1e-3


def fit_gaussian(x: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance, by expectation–maximisation. A gap is NaN."""
    mean, spread = np.nanmean(x, axis=0), np.diag(np.nanvar(x, axis=0))
    scale = _scale(spread)
    for _ in range(100):
        filled, uncertainty = _expect(x, mean, spread)
        previous, mean = spread, filled.mean(axis=0)
        filled -= mean
        spread = (filled.T @ filled + uncertainty) / len(x)
        if (np.abs(spread - previous) / scale / scale[:, None]).max() < 1e-4:
            break
    return mean, spread


def fill_gaps(x: Floats, mean: Floats, spread: Floats) -> Floats:
    return _expect(x, mean, spread)[0]


def _scale(spread: Floats) -> Floats:
    return np.sqrt(np.where(spread.diagonal() > 0, spread.diagonal(), 1.0))


def _expect(x: Floats, mean: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """The rows with their gaps filled, and the sum of the gaps' conditional covariances."""
    scale = _scale(spread)
    scales = np.outer(scale, scale)
    precision = np.linalg.inv(spread / scales + SHRINKAGE * np.eye(len(mean)))
    gaps = np.isnan(x)
    filled, uncertainty, n_gaps = x.copy(), np.zeros(spread.size), gaps.sum(axis=1)
    # Rows with equally many gaps make one batch of small systems, whichever columns those are in.
    for count in np.unique(n_gaps[n_gaps > 0]):
        alike = np.flatnonzero(n_gaps == count)
        for rows in np.array_split(alike, len(alike) * count * max(count, len(mean)) // 2**22 + 1):
            columns = np.nonzero(gaps[rows])[1].reshape(-1, count)
            cells = columns[:, :, None] * len(mean) + columns[:, None, :]
            conditional = np.linalg.inv(precision.take(cells))
            pull = np.take_along_axis(np.nan_to_num((x[rows] - mean) / scale) @ precision, columns, axis=1)
            filled[rows[:, None], columns] = mean[columns] - scale[columns] * np.matvec(conditional, pull)
            uncertainty += np.bincount(cells.ravel(), conditional.ravel(), spread.size)
    return filled, uncertainty.reshape(spread.shape) * scales
