"""Backward selection in every leave-one-out fold at once.

A model's maximum without row i lies within known bounds of one that needs no refit. Each fold follows every step that
those bounds allow. Where all of its paths end at one model, that is the model that it would select.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, quadratic
from service.stats.fit.likelihood import Sample, expit, losses, variance
from service.stats.fit.maximum_likelihood import is_regular
from service.stats.fit.newton import maximise
from service.stats.fit.selection import Block, free_blocks

Kept = frozenset[int]
"""A model, as the indices of its blocks."""

MOST_MODELS = 32
"""How many models are followed from each step. Folds that need another are left undecided."""

HOPELESS = 0.6
"""With this share of the folds undecided, going on costs more than it saves."""

ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class _Model:
    """`aic` and `slack` are (n,): each fold's AIC is within slack of aic. Infinite slack says nothing."""

    beta: Floats
    aic: Floats
    slack: Floats


def selected_without_each_row(
    sample: Sample, blocks: Sequence[Block], before_fit: Callable[[], None]
) -> list[tuple[Ints, Ints]]:
    """Each set of columns that some folds select, with the rows that they leave out. Other folds are undecided."""

    def columns(kept: Kept) -> Ints:
        return np.setdiff1d(
            np.arange(sample.x.shape[1]), [j for i, b in enumerate(blocks) if i not in kept for j in b.columns]
        )

    def fitted(kept: Kept, start: Floats | None) -> _Model:
        before_fit()
        return _fit(sample, columns(kept), start)

    everything, ends = frozenset(range(len(blocks))), dict[Kept, Bools]()
    level = {everything: (fitted(everything, None), np.ones(len(sample.y), bool))}
    undecided = np.isinf(level[everything][0].slack)
    while level:
        if undecided.mean() > HOPELESS:
            return []
        children, reached = dict[Kept, _Model](), defaultdict[Kept, Bools](lambda: np.zeros(len(sample.y), bool))
        for kept, (model, folds) in level.items():
            options = {kept: model}
            for child in (kept - {i} for i in free_blocks({i: blocks[i] for i in kept})):
                options[child] = children[child] = children.get(child) or fitted(child, model.beta)
            best = reduce(np.minimum, (option.aic + option.slack for option in options.values()))
            for name, option in options.items():
                possible = folds & (option.aic - option.slack <= best)
                undecided |= possible & np.isinf(option.slack)
                if name == kept:
                    ends[kept] = possible
                else:
                    reached[name] |= possible
        sizes = {name: np.count_nonzero(folds & ~undecided) for name, folds in reached.items()}
        followed = [name for name in sorted(sizes, key=lambda name: -sizes[name])[:MOST_MODELS] if sizes[name] > 1]
        for name in reached.keys() - followed:
            undecided |= reached[name]
        level = {name: (children[name], reached[name]) for name in followed}
    decided = ~undecided & (sum(ends.values()) == 1)
    return [(columns(kept), rows) for kept, folds in ends.items() if len(rows := np.flatnonzero(folds & decided))]


def _fit(sample: Sample, columns: Ints, start: Floats | None) -> _Model:
    """Without row i, ℓ can gain λ²(½ ± (D/6 + D²/3)), where its first Newton step moves no η by more than D < 1.

    That holds because no weight changes faster than e^|Δη| (Bach 2010).
    """
    part, beta = sample.keep(columns), np.zeros(sample.x.shape[1])
    fit = maximise(part, None if start is None else start[columns], tolerance=1e-12)
    if not is_regular(fit):
        return _Model(beta, np.zeros(len(part.y)), np.full(len(part.y), np.inf))
    beta[columns], eta, q = fit.beta, fit.point.eta, quadratic(part.x, fit.inverse)
    rest = np.maximum(1 - variance(eta) * q, 1e-12)
    decrement = (part.y - expit(eta)) ** 2 * q / rest
    move = np.sqrt(decrement * q.max() / rest)
    aic = 2 * (len(columns) - fit.point.value - losses(eta, part.y)) - decrement
    return _Model(beta, aic, np.where(move < 0.9, decrement * move * (1 + 2 * move) / 3 + ROUNDING, np.inf))
