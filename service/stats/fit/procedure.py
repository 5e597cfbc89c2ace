"""Everything in a recipe that looks at the outcome, so that each resample can repeat it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from service.stats.arrays import Floats, Ints, independent_columns
from service.stats.fit.estimators import ESTIMATORS
from service.stats.fit.interface import Choice, Estimate, Estimator, FitOptions
from service.stats.fit.likelihood import Sample
from service.stats.fit.selection import Block, Removal, select_backward
from service.stats.fit.separation import Separated


@dataclass(frozen=True, eq=False)
class Development:
    """Which of `width` columns were kept, the estimate on them, and the steps of selection."""

    width: int
    columns: Ints
    estimate: Estimate
    path: list[Removal]

    def widen(self, values: Floats) -> Floats:
        """From one value per kept column to one per column, with zeros for the others."""
        wide = np.zeros(self.width)
        wide[self.columns] = values
        return wide


@dataclass(frozen=True, eq=False)
class Procedure:
    """Select among the design's `blocks` if asked to, tune the penalty if it needs one, and estimate.

    The predictors in `keep` are never dropped, by selection or by a sparse estimator.
    """

    choice: Choice = "auto"
    penalty: float | None = None
    blocks: Sequence[Block] = ()
    select: bool = False
    keep: frozenset[str] = frozenset()

    @property
    def estimator(self) -> Estimator:
        return ESTIMATORS[self.choice]

    @property
    def is_tuned(self) -> bool:
        return self.estimator.takes_penalty and self.penalty is None

    @property
    def is_one_fit(self) -> bool:
        """Whether it is the maximum of one smooth objective, so that a fit to nearly the same rows lies nearby."""
        return not (self.select or self.is_tuned or self.estimator.is_sparse)

    @property
    def removable(self) -> list[Block]:
        """The blocks that may be dropped."""
        return [block for block in self.blocks if not self._is_kept(block)]

    def kept_blocks(self, development: Development) -> list[int]:
        """The indices of the blocks that the developed model has terms for."""
        is_kept = development.widen(np.ones(len(development.columns))) > 0
        return self._held_by([block for block in self.blocks if is_kept[block.columns].any()])

    def develop(self, sample: Sample) -> Development:
        return self._develop(sample, sample, np.arange(sample.x.shape[1]), None)

    def repeat(self, sample: Sample, rows: Ints, full: Development | None) -> Development:
        """Develop again on these rows of the sample, which are sorted and may lack a level or hold a row twice."""
        fold = tuning = sample.take(rows)
        if self.is_tuned and fold.patients is None and (np.diff(rows) == 0).any():
            tuning = replace(fold, patients=rows)  # A row's copies must leave together, or they vouch for it.
        return self._develop(fold, tuning, self.estimable_columns(fold), full)

    def estimable_columns(self, fold: Sample) -> Ints:
        """Without a penalty, a column that a fold has made a combination of others has no coefficient."""
        needs_rank = np.ones(fold.x.shape[1], bool)
        if self.estimator.takes_penalty and not self.select:
            needs_rank[1:] = False
            needs_rank[self.unpenalised_columns] = self.estimator.is_sparse
        x = fold.keep(np.flatnonzero(needs_rank)).x
        estimable = ~needs_rank
        estimable[needs_rank] = independent_columns(x.T @ x)
        return np.flatnonzero(estimable)

    @property
    def unpenalised_columns(self) -> Ints:
        return np.array([j for block in self.blocks if self._is_kept(block) for j in block.columns], np.intp)

    def fit(self, sample: Sample, columns: Ints, near: Development | None = None) -> Estimate:
        """Estimate the coefficients of these columns. `near` is a development on much the same rows."""
        options = FitOptions(penalty=self.penalty)
        if self.keep:
            options = replace(options, unpenalised=np.flatnonzero(np.isin(columns, self.unpenalised_columns)))
        if near is not None and not self.select:
            options = replace(options, start=near.widen(near.estimate.fit.beta)[columns])
        if near is not None and near.estimate.separation is not None:
            options = replace(options, suspect=near.widen(near.estimate.separation)[columns])
        try:
            return self.estimator.fit(sample.keep(columns), options)
        except Separated as separated:
            raise Separated(np.isin(np.arange(sample.x.shape[1]), columns[separated.columns])) from separated

    def without_zeros(self, development: Development) -> Development:
        """Drop each block whose coefficients are all zero, unless an interaction that stays holds it."""
        beta = development.widen(development.estimate.beta)
        used = set(self._held_by([block for block in self.blocks if beta[block.columns].any() or self._is_kept(block)]))
        unused = [block for i, block in enumerate(self.blocks) if i not in used]
        places = np.flatnonzero(~np.isin(development.columns, [j for block in unused for j in block.columns]))
        return replace(development, columns=development.columns[places], estimate=development.estimate.keep(places))

    def _develop(self, sample: Sample, tuning: Sample, columns: Ints, near: Development | None) -> Development:
        path = list[Removal]()
        if self.select:
            removable = self.removable
            columns, steps = select_backward(sample, removable, columns)
            path = [replace(step, block=self.blocks.index(removable[step.block])) for step in steps]
        development = Development(sample.x.shape[1], columns, self.fit(tuning, columns, near), path)
        return self.without_zeros(development) if self.estimator.is_sparse else development

    def _held_by(self, chosen: Sequence[Block]) -> list[int]:
        """The indices of these blocks, and of the predictors in their interactions."""
        held = {block.predictors for block in chosen}
        held |= {frozenset([name]) for predictors in held for name in predictors}
        return [i for i, block in enumerate(self.blocks) if block.predictors in held]

    def _is_kept(self, block: Block) -> bool:
        return len(block.predictors) == 1 and block.predictors <= self.keep
