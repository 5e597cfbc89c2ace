"""How a column was distributed in a model's rows, kept so coarsely that no part of it describes a few patients."""

from typing import Any

import numpy as np

from service.settings import SMALLEST_GROUP
from service.stats.arrays import Floats

MOST_ROWS = 20_000


def number_distribution(values: Floats, binary: bool) -> dict[str, Any]:
    """The fields `typical`, `cuts` and `shares` of a numeric variable, from values without gaps."""
    some = values if len(values) <= MOST_ROWS else np.random.default_rng(0).choice(values, MOST_ROWS)
    ordered = np.sort(some)
    deciles = ordered[(len(ordered) * np.arange(1, 10) - 1) // 10]
    second_highest = ordered[max(ordered.searchsorted(ordered[-1]) - 1, 0)]
    cuts = np.unique(np.minimum(deciles, second_highest))
    counts = np.diff(np.r_[0, ordered.searchsorted(cuts, "right"), len(ordered)])
    typical = float(deciles[4] if binary else np.median(ordered))
    return {"typical": typical, **merged_groups(cuts.tolist(), counts.tolist())}


def merged_groups(cuts: list[float], counts: list[float]) -> dict[str, Any]:
    """`cuts` and `shares`, after each group with too few patients has joined a neighbour."""
    kept, sizes, total = list[float](), [0.0], sum(counts)
    for cut, count in zip(cuts, counts, strict=False):
        sizes[-1] += count
        if sizes[-1] >= SMALLEST_GROUP and total - sum(sizes) >= SMALLEST_GROUP:
            kept.append(cut)
            sizes.append(0.0)
    sizes[-1] = total - sum(sizes[:-1])
    return {"cuts": kept, "shares": [size / total for size in sizes] if kept else []}


def level_distribution(levels: list[str], counts: Floats) -> dict[str, Any]:
    """The fields `typical`, `rare` and `shares` of a categorical variable.

    A rare level gets a nominal count, and the commonest level the difference, so that subtraction tells nothing.
    """
    commonest, is_rare = int(counts.argmax()), counts < SMALLEST_GROUP
    stated = np.where(is_rare, SMALLEST_GROUP / 2, counts)
    stated[commonest] += counts.sum() - stated.sum()
    shares = [] if is_rare.all() or stated.min() <= 0 else (stated / counts.sum()).tolist()
    return {"typical": commonest, "rare": [levels[j] for j in np.flatnonzero(is_rare)], "shares": shares}
