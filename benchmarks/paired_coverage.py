"""How often the interval round two nested models' cross-validated difference holds their difference on new patients.

python -m benchmarks.paired_coverage [data sets per setting]
"""

import sys
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.coverage import draw, resampler_of
from service.stats.arrays import Floats
from service.stats.fit.likelihood import Sample
from service.stats.metrics.auc import auc, within_fold_auc
from service.stats.metrics.measures import row_losses
from service.stats.metrics.paired import PairedDifference, paired_variances
from service.stats.metrics.scored import ScoredRows

SHARED_SLOPES = [0.7, 0.5, 0.3]
ADDED = {"1 useless": [0.0], "5 useless": [0.0] * 5, "1 weak": [0.3], "1 strong": [0.8]}
"""The true slopes of the predictors that only the second model has."""
SIZES = (200, 1000)
METRICS = ("auc", "brier", "log_loss")


def losses_of(scored: ScoredRows) -> list[float]:
    return [scored.mean(loss) for loss in row_losses(scored).values()]


def one_comparison(sample: Sample, new: Sample, seed: int) -> list[bool]:
    """For each metric, whether its interval held the truth. Then whether any wrongly showed the second to be better."""
    estimates, truths, repeats = [], [], []
    for columns in (np.arange(1 + len(SHARED_SLOPES)), np.arange(sample.x.shape[1])):
        resampler = resampler_of(sample.keep(columns))
        held_out, folds = resampler.k_fold(10, None, seed)
        repeats.append([ScoredRows(logits, sample.y) for logits in held_out.logits])
        mean_losses = np.mean([losses_of(scored) for scored in repeats[-1]], axis=0)
        estimates.append([within_fold_auc(held_out.logits, sample.y, folds), *mean_losses])
        fresh = ScoredRows(new.keep(columns).logits(resampler.full.estimate.beta), new.y)
        truths.append([auc(fresh.eta, fresh.y), *losses_of(fresh)])
    variances = paired_variances(*repeats, k=10)
    estimate, truth = (np.subtract(second, first) for first, second in (estimates, truths))
    low, high = np.array([PairedDifference(estimate[j], variances[name]).interval for j, name in enumerate(METRICS)]).T
    looks_better = np.array([low[0] > 0, high[1] < 0, high[2] < 0])
    is_better = truth * [1, -1, -1] > 0
    return [*((low <= truth) & (truth <= high)), (looks_better & ~is_better).any()]


def study(n: int, added: list[float], data_sets: int) -> Floats:
    rng, slopes = np.random.default_rng([n, len(added)]), np.array(SHARED_SLOPES + added)
    new = draw(50_000, slopes, -1.0, 1, rng)
    return np.mean([one_comparison(draw(n, slopes, -1.0, 1, rng), new, seed) for seed in range(data_sets)], axis=0)


def main(data_sets: int = 400) -> None:
    print("| Rows | Added predictors | AUC | Brier score | Log loss | Wrongly better |")
    print("|---" * 6 + "|")
    for n, (name, added) in product(SIZES, ADDED.items()):
        cells = " | ".join(f"{share:.1%}" for share in study(n, added, data_sets))
        print(f"| {n} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
