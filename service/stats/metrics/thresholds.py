"""Choose the thresholds at which curves are given.

All curves of one set of risks share one set of thresholds, with no patients or at least ten between any two.
So no step of a curve describes a single patient, and neither does the difference between two curves.
Thresholds are round numbers, the roundest that will do, and never a patient's own risk.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.metrics.disclosure import is_large_enough
from service.stats.metrics.measures import TIE
from service.stats.metrics.scored import ScoredRows

COVERED = 0.99
"""The grid reaches past this share of the risks."""
GRID_ENDS = np.outer(10.0 ** np.arange(-6, 0), [2, 5, 10]).ravel()
"""Where the grid may end: 0.000002, 0.000005, 0.00001 and so on, up to 0.2, 0.5 and 1."""
GRID_STEPS = 100
FINE_STEPS = 50
"""The ROC curve has about this many more points among the events, and as many among the others."""
MOST_DIGITS = 4
"""The significant digits of the least round threshold."""


@dataclass(frozen=True, eq=False)
class Thresholds:
    """Each array rises, and holds the one before it.

    `grid` has up to a hundred even steps across the risks, and `table` every fifth of them and the first two.
    `fine` adds thresholds wherever the risks are dense.
    """

    table: Floats
    grid: Floats
    fine: Floats


def choose_thresholds(scored: ScoredRows, wanted: float | None = None) -> Thresholds:
    """`wanted` is the evaluation's own threshold, which has the first claim to a place."""
    ordered = scored.by_risk
    highest = ordered.risk[int(COVERED * (len(ordered.y) - 1))]
    end = float(GRID_ENDS[GRID_ENDS.searchsorted(highest)])
    steps = np.arange(1, GRID_STEPS + (end < 1))
    roundness = np.sum([steps % multiple == 0 for multiple in (5, 10, 20)], axis=0)
    steps = steps[np.argsort(-roundness, kind="stable")]
    grid = (steps * end / GRID_STEPS).round(10)
    own = [wanted] if wanted is not None and 0 < wanted <= grid.max() else []
    coarse = np.concatenate([own, grid[steps % 5 == 0]])
    fine = _admitted(ordered, coarse, np.concatenate([grid[steps % 5 > 0], _near_quantiles(ordered)]))
    table = np.intersect1d(fine, [*coarse, *grid[steps <= 2]])
    return Thresholds(table, np.intersect1d(fine, [*own, *grid]), fine)


def rows_up_to(ordered: ScoredRows, thresholds: Floats) -> Ints:
    """How many of the rows, which are in order of risk, are not above each threshold."""
    return ordered.risk.searchsorted(thresholds * (1 + TIE), "right")


def _near_quantiles(ordered: ScoredRows) -> Floats:
    """Deciles of the risk, and finer quantiles in each outcome, rounded to one significant digit, then two, and so on.

    Above one half it is the distance from 1 that is rounded.
    """
    by_outcome = [ordered.risk[rows] for rows in (ordered.is_event, ~ordered.is_event) if rows.any()]
    parts = [(ordered.risk, 10), *((risks, FINE_STEPS) for risks in by_outcome)]
    risks = np.concatenate([risks[np.arange(1, steps) * len(risks) // steps] for risks, steps in parts])
    tail = np.maximum(np.minimum(risks, 1 - risks), TIE)
    scale = 10.0 ** (np.arange(MOST_DIGITS)[:, None] - np.floor(np.log10(tail)))
    rounded: Floats = np.rint(risks * scale) / scale
    return rounded.ravel()


def _admitted(ordered: ScoredRows, coarse: Floats, finer: Floats) -> Floats:
    """Take the thresholds in turn, and keep each that cuts off no group of 1 to 9 patients from those kept so far.

    Only a coarse one may cut off nobody. Finer ones would trace a gap in the risks up to the patients at its edges.
    """

    def is_allowed(start: int, stop: int) -> bool:
        return is_large_enough(stop - start, None if ordered.patients is None else ordered.patients[start:stop])

    candidates = np.concatenate([coarse, finer])
    ends, kept = [0, len(ordered.y)], []
    for index, place in enumerate(rows_up_to(ordered, candidates).tolist()):
        after = bisect_left(ends, place)
        if ends[after] == place:
            if index < len(coarse):
                kept.append(index)
        elif is_allowed(ends[after - 1], place) and is_allowed(place, ends[after]):
            kept.append(index)
            ends.insert(after, place)
    return np.unique(candidates[kept])
