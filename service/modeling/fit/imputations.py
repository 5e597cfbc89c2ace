"""Multiple imputation of a cohort: its completed samples, and what they cost."""

from dataclasses import replace
from functools import partial

import numpy as np

from service.errors import Unusable
from service.modeling.data.cohort import Cohort
from service.modeling.predict.gaps import terms_and_offset
from service.modeling.spec.model import Model
from service.settings import Limits
from service.stats.arrays import Floats, Ints
from service.stats.cost import pass_seconds
from service.stats.fit.likelihood import Sample
from service.stats.imputation.chains import Encoder, IncompleteRows, draw_imputations

DEFAULT_IMPUTATIONS = 20
SEED = 0
"""Fixed, so that the same request gives the same model, and /terms can draw the same samples again."""


class Imputations:
    """Draws `count` completed versions of a cohort's rows, on the standardised terms of its `sample`."""

    def __init__(self, cohort: Cohort, count: int | None, limits: Limits) -> None:
        design = cohort.design
        assert design.imputer
        self.count = count or DEFAULT_IMPUTATIONS
        # A penalised fit stacks a second copy of them.
        if 2 * self.count * cohort.sample.x.size > limits.max_cells:
            detail = (
                f"{self.count} `imputations` of {len(cohort.y)} rows × {design.width} terms, held twice, are past the "
                f'limit of {limits.max_cells} cells. Ask for fewer, or use `missing: "impute"`.'
            )
            raise Unusable("too_many_cells", detail)
        gaps = np.isnan(cohort.measured)
        self._data = IncompleteRows(
            sample=cohort.sample,
            values=np.array(cohort.values),
            gaps=gaps,
            variables=design.imputer.variables(design.inputs),
            complete=partial(design.imputer.completions, design.inputs),
            all_terms=_encoder(cohort, list(design.blocks), with_intercept=True),
            terms_of={j: _input_encoder(cohort, j) for j in np.flatnonzero(gaps.any(axis=1)).tolist()},
        )

    @property
    def seconds(self) -> float:
        """Of one `draw`."""
        data = self._data
        redrawn_cells = sum(int(data.gaps[j].sum()) * (len(own.columns) + 2) for j, own in data.terms_of.items())
        each_chain = 1.5 * (pass_seconds(*data.sample.x.shape) - pass_seconds(0, 0)) + 8e-8 * redrawn_cells
        return (data.n_cycles + 1) * (6e-4 * len(data.terms_of) + self.count * each_chain)

    def draw(self, rows: Ints | None = None) -> list[Sample]:
        """From these rows alone, so that no other row's outcome plays a part. A row's copies get the same draws."""
        rng = np.random.default_rng(SEED)
        if rows is None:
            return list(draw_imputations(self._data, self.count, rng))
        distinct, places, copies = np.unique(rows, return_inverse=True, return_counts=True)
        data = self._data.take(distinct)
        counted = replace(data, sample=replace(data.sample, weights=data.sample.weighted(copies.astype(np.float64))))
        samples = draw_imputations(counted, self.count, rng)
        return [replace(sample, weights=data.sample.weights).take(places) for sample in samples]


def needs_imputations(cohort: Cohort) -> bool:
    imputer = cohort.design.imputer
    return imputer is not None and imputer.is_multiple and has_gaps(cohort)


def has_gaps(cohort: Cohort) -> bool:
    return cohort.design.imputer is not None and any(np.isnan(own).any() for own in cohort.measured)


def refuse_pooled(model: Model, what: str) -> None:
    if model.summary.imputations:
        detail = f'{what} needs one fit to one sample, but `missing: "multiple"` made several. Use `missing: "impute"`.'
        raise Unusable("conflicting_options", detail)


def _input_encoder(cohort: Cohort, j: int) -> Encoder:
    """For the terms that depend on input j, with both predictors of each of their interactions."""
    design = cohort.design
    own = {name for name in design.names if design.input_names[j] in design.sources(name)}
    touched = {name: block.predictors for name, block in design.blocks.items() if block.predictors & own}
    needed = set(touched).union(*touched.values())
    return _encoder(cohort, [name for name in design.blocks if name in needed], with_intercept=False)


def _encoder(cohort: Cohort, blocks: list[str], with_intercept: bool) -> Encoder:
    whole, part = cohort.design, cohort.design.keeping(blocks)
    columns = np.concatenate([[0], *(whole.blocks[name].columns for name in blocks), [whole.width]])
    first = 0 if with_intercept else 1
    centre = np.append(cohort.centre, 0)[columns[first:], None]
    scale = np.append(cohort.scale, 1)[columns[first:], None]

    def encode(values: Floats) -> Floats:
        terms = terms_and_offset(part, values)[first:]
        terms -= centre
        terms /= scale
        return terms

    return Encoder(np.flatnonzero(np.isin(whole.input_names, part.input_names)), columns[first:], encode)
