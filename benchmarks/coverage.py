"""How often the interval round a resampled AUC holds the fitted model's AUC on new patients, and how wide it is.

python -m benchmarks.coverage [data sets per setting]
"""

import sys
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from service.modeling.validate.bootstrap import optimism_corrected
from service.modeling.validate.held_out import resampled
from service.modeling.validate.performance import KFoldLogits
from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.settings import Limits
from service.stats.arrays import Floats
from service.stats.fit.likelihood import Sample, expit
from service.stats.fit.procedure import Procedure
from service.stats.metrics.auc import auc, resampled_interval, within_fold_auc

SIGNALS = {"none": 0.0, "weak": 0.6, "strong": 1.8}
"""The standard deviation of the true log-odds."""

DESIGNS = [
    # Rows, predictors, event rate, rows per patient.
    (40, 3, 0.5, 1),
    (100, 10, 0.5, 1),
    (100, 3, 0.1, 1),
    (300, 5, 0.5, 1),
    (1000, 5, 0.03, 1),
    (1000, 30, 0.1, 1),
    (200, 15, 0.5, 5),
    (1000, 5, 0.15, 5),
]
REPLICATES = 50


def draw(n: int, slopes: Floats, intercept: float, visits: int, rng: np.random.Generator) -> Sample:
    """A patient's rows share 80% of each predictor's variance and, four times in five, the outcome's random draw."""
    patients = np.arange(n) // visits
    x = 0.8**0.5 * rng.normal(size=(len(slopes), n))[:, patients] + 0.2**0.5 * rng.normal(size=(len(slopes), n))
    chance = np.where(rng.random(n) < 0.8, rng.random(n)[patients], rng.random(n))
    y = (chance < expit(intercept + slopes @ x)).astype(float)
    return Sample(x=np.vstack([np.ones(n), x]).T, y=y, patients=patients if visits > 1 else None)


def resampler_of(sample: Sample, procedure: Procedure | None = None) -> Resampler:
    return Resampler(sample, procedure or Procedure(), Work(Limits()))


def intervals(resampler: Resampler, seed: int) -> list[tuple[float, float]]:
    """By repeated stratified 10-fold, and by the optimism-corrected bootstrap."""
    held_out, folds = resampler.k_fold(10, None, seed)
    area = within_fold_auc(held_out.logits, resampler.sample.y, folds)
    return [
        resampled_interval(area, resampled(resampler, None, KFoldLogits(held_out.logits, folds)).first),
        optimism_corrected(resampler, REPLICATES, seed, 0.5).intervals["auc"],
    ]


def study(design: tuple[int, int, float, int], signal: float, data_sets: int) -> Floats:
    """(data sets, 2, 2): for each method, whether the interval held the truth, and its width."""
    n, p, rate, visits = design
    rng, slopes = np.random.default_rng([n, p, visits, round(10 * signal)]), np.full(p, signal / p**0.5)
    intercept = np.log(rate / (1 - rate)) * np.sqrt(1 + 0.35 * signal**2)
    new = draw(50_000, slopes, intercept, 1, rng)
    results: list[list[tuple[bool, float]]] = []
    while len(results) < data_sets:
        sample = draw(n, slopes, intercept, visits, rng)
        if sample.y.sum() < 5 or np.ptp(np.flatnonzero(sample.y) // visits) == 0:
            continue
        resampler = resampler_of(sample)
        truth = auc(new.logits(resampler.full.estimate.beta), new.y)
        results.append([(low <= truth <= high, high - low) for low, high in intervals(resampler, len(results))])
    return np.array(results)


def main(data_sets: int = 500) -> None:
    print("| Rows | Predictors | Events | Rows per patient | Signal | 10-fold | Width | Bootstrap | Width |")
    print("|---" * 9 + "|")
    for design, (name, signal) in product(DESIGNS, SIGNALS.items()):
        cells = " | ".join(f"{held:.1%} | {width:.2f}" for held, width in study(design, signal, data_sets).mean(axis=0))
        print("| {} | {} | {:.0%} | {} |".format(*design), f"{name} | {cells} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
