"""From a cohort's candidate predictors to the design and the coefficients that will be served.

Training does this once. Where gaps make it more than the procedure on fixed columns, each fold does it too.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from service.errors import Unusable, listed
from service.modeling.data.cohort import Cohort
from service.modeling.fit.imputations import Imputations, has_gaps, needs_imputations
from service.settings import Limits
from service.stats.arrays import Floats, Ints, to_units
from service.stats.cost import development_seconds
from service.stats.fit.estimators import Estimate
from service.stats.fit.firth import FIRTH
from service.stats.fit.likelihood import Sample
from service.stats.fit.pooled_procedure import TUNING_SAMPLES, PooledDevelopment, develop_pooled, pool
from service.stats.fit.procedure import Development, Procedure
from service.stats.fit.rubin import Pooled
from service.stats.fit.selection import Removal
from service.stats.fit.separation import Separated

CACHED_COHORTS = 4
"""Most folds end at one of a few sets of predictors."""


@dataclass(frozen=True, eq=False)
class DevelopedModel:
    """`cohort` has the final design, and `beta` is for the terms of its `sample`."""

    cohort: Cohort
    beta: Floats
    estimate: Estimate
    path: list[Removal]


@dataclass(frozen=True, eq=False)
class PooledModel(DevelopedModel):
    """`samples` are the completed ones, on the candidates' terms. `to_cohort` carries `development`'s β to `beta`."""

    samples: list[Sample]
    development: PooledDevelopment
    to_cohort: Floats

    def pooled(self) -> Pooled:
        """For the terms of `cohort.sample`."""
        return pool(self.samples, self.development.columns, self.development.fits).transformed(self.to_cohort)


def depends_on_gaps(cohort: Cohort, procedure: Procedure) -> bool:
    """Whether the gaps' values depend on the outcome: through the draws, or through the inputs that are kept."""
    may_drop = procedure.select or procedure.estimator.is_sparse
    return needs_imputations(cohort) or (may_drop and has_gaps(cohort))


class Developer:
    """Runs a procedure on the candidates, with whatever imputation their design asks for."""

    def __init__(self, candidates: Cohort, procedure: Procedure, n_imputations: int | None, limits: Limits) -> None:
        self.candidates, self.procedure = candidates, procedure
        self.imputations = Imputations(candidates, n_imputations, limits) if needs_imputations(candidates) else None
        self._keeping = lru_cache(CACHED_COHORTS)(self._cohort_with)

    @cached_property
    def seconds(self) -> float:
        """Of one development."""
        procedure, (n_rows, width) = self.procedure, self.candidates.sample.x.shape
        is_firth = procedure.estimator is FIRTH
        if self.imputations is None:
            refitting = 1.5 if depends_on_gaps(self.candidates, procedure) else 1
            return refitting * development_seconds(procedure, n_rows, width, is_firth)
        tuning = development_seconds(procedure, TUNING_SAMPLES * n_rows, width, False) if procedure.is_tuned else 0
        each = development_seconds(replace(procedure, penalty=1.0), n_rows, width, is_firth)
        return self.imputations.seconds + tuning + self.imputations.count * each * (2 if procedure.select else 1)

    def develop(self, rows: Ints | None = None) -> DevelopedModel:
        """On these rows, which are sorted and may repeat, or else on all."""
        return self._develop_once(rows) if self.imputations is None else self._develop_pooled(self.imputations, rows)

    def _develop_once(self, rows: Ints | None) -> DevelopedModel:
        """The served imputer knows only the final inputs, so when others leave, the gaps are filled and fitted anew."""
        cohort, procedure = self.candidates, self.procedure
        development = _run(procedure, cohort.sample, rows)
        path = development.path
        while True:
            kept, columns = self._kept(cohort, procedure, development)
            if len(kept.design.inputs) == len(cohort.design.inputs) or not has_gaps(kept):
                beta = development.widen(development.estimate.beta)[columns]
                return DevelopedModel(kept, beta, development.estimate, path)
            cohort, penalty = kept, development.estimate.penalty or None
            procedure = replace(procedure, blocks=list(kept.design.blocks.values()), select=False, penalty=penalty)
            try:
                development = _run(procedure, cohort.sample, rows)
            except Separated as separated:
                terms = np.array(cohort.design.terms)[separated.columns]
                raise Separated(np.isin(self.candidates.design.terms, terms)) from separated

    def _develop_pooled(self, imputations: Imputations, rows: Ints | None) -> PooledModel:
        """Inputs that leave have still helped to draw the others, which only makes the draws better."""
        candidates, samples = self.candidates, imputations.draw(rows)
        development = develop_pooled(self.procedure, samples, np.arange(len(candidates.y)) if rows is None else rows)
        kept, columns = self._kept(candidates, self.procedure, development)
        if rows is None and len(lost := np.setdiff1d(columns, development.columns)):
            terms = listed(np.array(candidates.design.terms)[lost])
            detail = f"Once the gaps are drawn, the rows cannot tell {terms} from earlier terms. Leave that out."
            raise Unusable("unusable_term", detail)
        # With fewer inputs the gaps are filled otherwise, so the terms have another centre and scale.
        moved = (candidates.centre[columns] - kept.centre) / kept.scale
        to_kept = to_units(moved, candidates.scale[columns] / kept.scale)
        beta = to_kept @ development.widen(development.estimate.beta)[columns]
        return PooledModel(kept, beta, development.estimate, development.path, samples, development, to_kept)

    def _kept(self, cohort: Cohort, procedure: Procedure, development: Development) -> tuple[Cohort, Ints]:
        """The cohort with the blocks that were kept, and where its terms are among those of `cohort`."""
        names, indices = list(cohort.design.blocks), procedure.kept_blocks(development)
        columns = np.concatenate([[0], *(procedure.blocks[i].columns for i in indices)])
        return self._keeping(tuple(names[i] for i in indices)), columns

    def _cohort_with(self, blocks: tuple[str, ...]) -> Cohort:
        design = self.candidates.design
        return self.candidates.keeping(design if len(blocks) == len(design.blocks) else design.keeping(blocks))


def _run(procedure: Procedure, sample: Sample, rows: Ints | None) -> Development:
    return procedure.develop(sample) if rows is None else procedure.repeat(sample, rows, None)
