"""Levels that fewer than ten patients hold. Plots and the report leave out every level in `Categorical.rare`."""

import numpy as np

from service.modeling.design.design import Design
from service.modeling.design.inputs import Categorical, Variable
from service.modeling.spec.model import Model
from service.stats.arrays import Bools, Ints


def common_levels(variable: Categorical) -> Ints:
    """The indices of the levels that may be shown."""
    return np.flatnonzero(~np.isin(variable.levels, variable.rare))


def rare_terms(design: Design) -> Bools:
    """(terms,): those that hold a rare level, alone or in a product."""

    def marked(predictor: Variable) -> Bools:
        if isinstance(predictor, Categorical):
            return np.isin(predictor.levels[1:], predictor.rare)
        return np.zeros(len(predictor.terms), bool)

    bases = (np.where(marked(predictor), np.nan, 1)[:, None] for predictor in design.predictors)
    return np.asarray(np.isnan(design.combine(bases, 1)[:, 0]))


def has_rare_levels(model: Model) -> bool:
    return any(map(_has_rare, (model.candidates or model.design).variables.values()))


def showing_every_level(model: Model) -> Model:
    """The same model with no level marked as rare, for an answer that is audited."""
    if not has_rare_levels(model):
        return model
    return model.changed(design=_unmarked(model.design), candidates=model.candidates and _unmarked(model.candidates))


def _has_rare(variable: Variable) -> bool:
    return isinstance(variable, Categorical) and bool(variable.rare)


def _unmarked(design: Design) -> Design:
    def unmarked(variable: Variable) -> Variable:
        # The shares of rare levels are nominal, and must not now pass for real ones.
        return variable.changed(rare=[], shares=[]) if _has_rare(variable) else variable

    derived = [column.changed(variable=column.variable and unmarked(column.variable)) for column in design.derived]
    return design.changed(inputs=list(map(unmarked, design.inputs)), derived=derived)
