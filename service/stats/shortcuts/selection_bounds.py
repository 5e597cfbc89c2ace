"""Which model backward selection ends at in each leave-one-out fold, found with one fit to all rows for each model.

That fit gives the model's AIC without row i to within known bounds. At each step, a fold keeps every choice that the
bounds cannot rule out. If all of those paths end at one model, that is the model that the fold would select.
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

BlockSet = frozenset[int]
"""A model, as the indices of its blocks."""

MOST_MODELS = 32
"""How many models are followed from each step. Folds that need another are left undecided."""

MOST_UNDECIDED = 0.6
"""With this share of the folds undecided, going on costs more than it saves."""

DECREMENT_TOLERANCE = 1e-12
AIC_ROUNDING = 1e-6
"""Each fit stops 1e-6 standard errors from its maximum, which can move a fold's AIC by about as much."""

LONGEST_FIRST_STEP = 0.9
"""The bounds hold while a fold's first Newton step changes no log-odds by 1. This leaves a margin."""

LEAST_REMAINING = 1e-12
"""1 − h is kept above rounding, for a row that alone fixes a coefficient. Its bounds are then infinite."""


@dataclass(frozen=True, eq=False)
class _AicBounds:
    """One model's β (p,) on all rows. Without row i, its AIC is within `margin[i]` of `aic[i]`."""

    beta: Floats
    aic: Floats
    margin: Floats


def selected_without_each_row(
    sample: Sample, blocks: Sequence[Block], before_fit: Callable[[], None]
) -> list[tuple[Ints, Ints]]:
    """Each set of columns that some folds select, with the rows that those folds leave out. Others are undecided.

    The sample has no weights or patients. Columns in none of the blocks always stay.
    """
    search = _Search(sample, blocks, before_fit)
    while search.frontier:
        if search.undecided.mean() > MOST_UNDECIDED:
            return []
        search.step()
    decided = ~search.undecided & (sum(search.endings.values()) == 1)
    rows_by_model = {kept: np.flatnonzero(folds & decided) for kept, folds in search.endings.items()}
    return [(search.columns(kept), rows) for kept, rows in rows_by_model.items() if len(rows)]


class _Search:
    """Every fold's possible paths, one removal at a time. A fold is known by the row that it leaves out.

    `frontier` marks the folds that may have reached each model of the present size, and `endings` those that may stop
    at each larger one.
    """

    def __init__(self, sample: Sample, blocks: Sequence[Block], before_fit: Callable[[], None]) -> None:
        self._sample, self._blocks, self._before_fit = sample, blocks, before_fit
        everything = frozenset(range(len(blocks)))
        self._bounds = {everything: self._fit(everything, None)}
        self.frontier = {everything: np.ones(len(sample.y), bool)}
        self.endings = dict[BlockSet, Bools]()
        self.undecided = np.isinf(self._bounds[everything].margin)

    def columns(self, kept: BlockSet) -> Ints:
        dropped = [column for i, block in enumerate(self._blocks) if i not in kept for column in block.columns]
        return np.delete(np.arange(self._sample.x.shape[1]), dropped)

    def step(self) -> None:
        """Take each fold one removal further, to every model whose AIC the bounds allow to be the least."""
        reached = defaultdict[BlockSet, Bools](lambda: np.zeros(len(self.undecided), bool))
        for kept, folds in self.frontier.items():
            options = self._options(kept)
            surely_reached = reduce(np.minimum, (bounds.aic + bounds.margin for bounds in options.values()))
            for option, bounds in options.items():
                possible = folds & (bounds.aic - bounds.margin <= surely_reached)
                self.undecided |= possible & np.isinf(bounds.margin)
                if option == kept:
                    self.endings[kept] = possible
                else:
                    reached[option] |= possible
        # A model that only one fold reaches costs as much to follow as that fold's own selection.
        n_folds = {kept: np.count_nonzero(folds & ~self.undecided) for kept, folds in reached.items()}
        commonest = sorted(n_folds, key=lambda kept: -n_folds[kept])[:MOST_MODELS]
        self.frontier = {kept: reached[kept] for kept in commonest if n_folds[kept] > 1}
        self._bounds = {kept: self._bounds[kept] for kept in self.frontier}
        for kept in reached.keys() - self.frontier.keys():
            self.undecided |= reached[kept]

    def _options(self, kept: BlockSet) -> dict[BlockSet, _AicBounds]:
        """The model itself, and each that lacks one of its free blocks."""
        smaller = [kept - {i} for i in free_blocks({i: self._blocks[i] for i in kept})]
        for option in smaller:
            if option not in self._bounds:
                self._bounds[option] = self._fit(option, self._bounds[kept].beta)
        return {option: self._bounds[option] for option in (kept, *smaller)}

    def _fit(self, kept: BlockSet, start: Floats | None) -> _AicBounds:
        """Without row i, refitting raises the other rows' ℓ by λ²(½ ± (D/6 + D²/3)).

        λ² = (yᵢ − μᵢ)²qᵢ/(1 − hᵢ) is the fold's Newton decrement, and D = √(λ² · max q/(1 − hᵢ)) < 1 bounds how far its
        first step changes any η. It holds because no μ(1 − μ) changes faster than e^|Δη| (Bach 2010).
        """
        self._before_fit()
        columns = self.columns(kept)
        part = self._sample.keep(columns)
        fit = maximise(part, None if start is None else start[columns], tolerance=DECREMENT_TOLERANCE)
        beta = np.zeros(self._sample.x.shape[1])
        if not is_regular(fit):
            return _AicBounds(beta, np.zeros(len(part.y)), np.full(len(part.y), np.inf))
        beta[columns] = fit.beta
        eta = fit.point.eta
        q = quadratic(part.x, fit.inverse)
        remaining = np.maximum(1 - variance(eta) * q, LEAST_REMAINING)
        decrements = (part.y - expit(eta)) ** 2 * q / remaining
        first_steps = np.sqrt(decrements * q.max() / remaining)
        log_likelihoods = fit.point.value + losses(eta, part.y) + decrements / 2
        margins = decrements * first_steps * (1 + 2 * first_steps) / 3 + AIC_ROUNDING
        aic = 2 * (len(columns) - log_likelihoods)
        return _AicBounds(beta, aic, np.where(first_steps < LONGEST_FIRST_STEP, margins, np.inf))
