"""Everything in a recipe that looks at the outcome, so that each resample can repeat it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from service.stats.arrays import Floats, Ints, independent_columns
from service.stats.fit.estimators import Choice, Estimate, estimate
from service.stats.fit.likelihood import Sample
from service.stats.fit.selection import Block, Removal, select_backward
from service.stats.fit.separation import Separated


@dataclass(frozen=True, eq=False)
class Development:
    """The columns that were kept, the estimate on them, and the steps of selection."""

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
    """Select among `blocks` if there are any, then estimate. Ridge with no penalty tunes it."""

    choice: Choice = "auto"
    penalty: float | None = None
    blocks: Sequence[Block] = ()

    @property
    def is_one_fit(self) -> bool:
        return not self.blocks and (self.choice != "ridge" or self.penalty is not None)

    def develop(self, sample: Sample) -> Development:
        return self._develop(sample, sample, np.arange(sample.x.shape[1]), None)

    def repeat(self, sample: Sample, rows: Ints, full: Development) -> Development:
        """Develop again on these rows of the sample, which may lack a level or hold a row twice."""
        fold = tuning = sample.take(rows)
        columns = np.arange(full.width)
        if self.choice != "ridge" or self.blocks:
            columns = columns[independent_columns(fold.x.T @ fold.x)]
        if self.choice == "ridge" and fold.patients is None and (np.diff(rows) == 0).any():
            tuning = replace(fold, patients=rows)  # A row's copies must leave together, or they vouch for it.
        return self._develop(fold, tuning, columns, full)

    def _develop(self, sample: Sample, tuning: Sample, columns: Ints, near: Development | None) -> Development:
        width, path = sample.x.shape[1], list[Removal]()
        if self.blocks:
            columns, path = select_backward(sample, self.blocks, columns)
        start = suspect = None
        if near is not None:
            start = None if self.blocks else near.widen(near.estimate.fit.beta)[columns]
            suspect = None if near.estimate.separation is None else near.widen(near.estimate.separation)[columns]
        try:
            found = estimate(tuning.keep(columns), self.choice, self.penalty, start, suspect)
        except Separated as separated:
            raise Separated(np.isin(np.arange(width), columns[separated.columns])) from separated
        return Development(width, columns, found, path)
