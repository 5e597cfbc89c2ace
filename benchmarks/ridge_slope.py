"""The bootstrap's calibration slope under tuned ridge, beside the same model's slope on new patients.

python -m benchmarks.ridge_slope [data sets per setting]
"""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.coverage import REPLICATES, draw, resampler_of
from service.modeling.validate.bootstrap import optimism_corrected
from service.stats.arrays import Floats
from service.stats.fit.procedure import Procedure
from service.stats.metrics.calibration import calibration_slope
from service.stats.metrics.scored import ScoredRows

DESIGNS = [
    # Rows, predictors, and the standard deviation of the true log-odds.
    (400, 10, 0.0),
    (400, 10, 0.35),
    (400, 10, 0.6),
    (400, 10, 1.2),
    (190, 3, 0.4),
    (150, 20, 1.2),
]


def study(n: int, p: int, signal: float, data_sets: int) -> Floats:
    """(data sets, 2): the bootstrap's slope, NaN where it gives none, and the slope on new patients."""
    rng, slopes = np.random.default_rng([n, p, round(100 * signal), 1]), np.full(p, signal / p**0.5)
    new, results = draw(50_000, slopes, -1.0, 1, rng), []
    for seed in range(data_sets):
        resampler = resampler_of(draw(n, slopes, -1.0, 1, rng), Procedure("ridge"))
        corrected = optimism_corrected(resampler, REPLICATES, seed, 0.5).metrics["calibration_slope"]
        fresh = ScoredRows(new.logits(resampler.full.estimate.beta), new.y)
        results.append((corrected, calibration_slope(fresh).value))
    return np.array(results)


def main(data_sets: int = 50) -> None:
    print(
        "| Rows | Predictors | Signal | Null | Bootstrap: mean (range) | New patients: mean (range) | Typical error |"
    )
    print("|---" * 7 + "|")
    for design in DESIGNS:
        results = study(*design, data_sets)
        given = results[np.isfinite(results[:, 0])]
        cells = " | ".join(f"{own.mean():.2f} ({own.min():.1f} to {own.max():.1f})" for own in given.T)
        error = np.sqrt(np.mean(np.diff(given) ** 2))
        print(
            "| {} | {} | {} |".format(*design),
            f"{1 - len(given) / data_sets:.0%} | {cells} | {error:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
