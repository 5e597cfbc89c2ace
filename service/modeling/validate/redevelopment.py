"""Develop a model again without some of its rows, and score those as new data.

A fold of cross-validation repeats only what looked at the outcome. Here everything is learned again: the knots, the
imputer, the scale that a penalty acts on, and the weights for censoring. The columns and their levels stay, so no
question is asked twice, and a level that only the held-out rows have is scored as a fold would score it.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from service.errors import Unusable
from service.modeling.data.cohort import Cohort
from service.modeling.data.preparation import prepare_again
from service.modeling.data.prepared import Subset
from service.modeling.design.design import Design
from service.modeling.design.imputer import Imputer
from service.modeling.design.inputs import Numeric, Variable
from service.modeling.fit.training import candidate_cohort, explaining_failure, recipe_of
from service.modeling.spec.model import Model
from service.modeling.spec.notices import Notice
from service.modeling.validate.performance import ValidationSample
from service.modeling.validate.resampling import Resampler
from service.modeling.work import Work
from service.stats.arrays import Bools, Floats
from service.stats.cost import development_seconds
from service.stats.splines import default_knots
from service.tables.table import Numbers, Table


class Redevelopment:
    """`cohort` is the model's own. `tally` and `warnings` gather what happened in each call of `without`."""

    def __init__(self, model: Model, table: Table, work: Work) -> None:
        self._model, self._table, self._work, self._recipe = model, table, work, recipe_of(model)
        self.cohort = candidate_cohort(model, table)
        self._resampler = Resampler.of(self.cohort, self._recipe, work)
        self.tally, self.warnings = Counter[str](), list[Notice]()

    def check_work(self, n_developments: int) -> None:
        """Refuse at once what would be refused half-way."""
        if self._learns_from_rows:
            each = development_seconds(self._resampler.procedure, len(self.cohort.y), self.cohort.design.width, False)
            self._work.check(n_developments * each, "Merge centres into fewer with `derive`, or use `kfold`.")

    def without(self, leaving: Bools, name: str) -> ValidationSample:
        """The cohort's rows among those `leaving`, which marks rows of the table, scored by a model of the others.

        A patient who has rows on both sides helps to develop nothing. `name` says in a message who the rows are.
        """
        cohort, patients = self.cohort, self._resampler.patients
        held = leaving[cohort.rows]
        training = ~np.isin(patients, patients[held])
        if not 0 < cohort.y[training].sum() < training.sum():
            raise Unusable("unusable_centre", f"Without {name} and its patients, the rows do not hold both outcomes.")
        resampler = self._resampler
        if self._learns_from_rows:
            relearned = self._relearned(training, self._weights(~leaving, f"the rows outside {name}"))
            resampler = Resampler.of(relearned, self._recipe, self._work)
        with explaining_failure(cohort, f"without {name}"):
            scored = resampler.score_folds(np.where(training, -1, 0)[None])
        self.tally.update(scored.tally)
        sample = ValidationSample(
            y=cohort.y, logits=scored.logits[0], weights=self._weights(leaving, name), patients=cohort.patients
        )
        return sample.take(np.flatnonzero(held))

    @property
    def _learns_from_rows(self) -> bool:
        design, is_penalised = self.cohort.design, self._resampler.procedure.estimator.takes_penalty
        return bool(design.knots or design.imputer or is_penalised or self.cohort.weights is not None)

    def _weights(self, part: Bools, name: str) -> Floats | None:
        """(n,): the cohort's weights, but in this part of the table those that the part alone would give."""
        cohort = self.cohort
        if cohort.weights is None:
            return None
        weights, inside = cohort.weights.copy(), part[cohort.rows]
        if self._model.outcome.follow_up:
            try:
                rows = Subset(self._table, np.flatnonzero(part))
                weights[inside] = prepare_again(rows, cohort.design, self._model.outcome, self._recipe).weights
            except Unusable as refusal:
                if refusal.code != "horizon_not_reached":
                    raise
                detail = f"In {name} hardly anybody reached the horizon, so all rows' weights for censoring were used."
                self.warnings.append(Notice(code="horizon_not_reached", detail=detail))
        scaled: Floats = weights / weights[inside].mean()
        return scaled

    def _relearned(self, training: Bools, weights: Floats | None) -> Cohort:
        """All the cohort's rows, under a design that was learned from the `training` rows."""
        cohort, design = self.cohort, self.cohort.design
        variables = {name: self._relearned_variable(own, training) for name, own in design.variables.items()}
        inputs = [variables[name] for name in design.input_names]
        derived = [column.changed(variable=variables.get(column.name)) for column in design.derived]
        design = design.changed(inputs=inputs, derived=derived)
        is_penalised = self._resampler.procedure.estimator.takes_penalty
        return replace(
            cohort,
            design=_with_imputer_of(design, cohort, training, weights),
            weights=weights,
            scaled_on=np.flatnonzero(training) if is_penalised else None,
        )

    def _relearned_variable(self, variable: Variable, training: Bools) -> Variable:
        """Its range, which bounds what is imputed, and its knots. Where the rows are too few for them, the old stay."""
        if not (isinstance(variable, Numeric) and (variable.knots or self.cohort.design.imputer)):
            return variable
        column = self.cohort.table[variable.name].take(self.cohort.rows[training])
        if not isinstance(column, Numbers) or column.missing.all():
            return variable
        knots = variable.knots
        if isinstance(count := self._recipe.splines.get(variable.name), int):
            placed = default_knots(column.values[~column.missing], count)
            knots = placed if len(placed) >= 3 else knots
        return variable.changed(knots=knots, range=column.range)


def _with_imputer_of(design: Design, cohort: Cohort, training: Bools, weights: Floats | None) -> Design:
    """An input that the `training` rows never measured cannot be learned from them, so then the old imputer stays."""
    if design.imputer is None:
        return design
    measured = np.array(cohort.measured)[:, training]
    if np.isnan(measured).all(axis=1).any():
        return design
    own_weights = None if weights is None else weights[training]
    return design.changed(imputer=Imputer.learn(design.inputs, measured, design.imputer.is_multiple, own_weights))
