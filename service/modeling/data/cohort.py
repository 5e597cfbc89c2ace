"""The rows that a model is fitted to, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.recoding import recoded
from service.modeling.design.design import Design
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import Recipe
from service.stats.arrays import Bools, Floats, Ints, invert
from service.stats.fit.likelihood import Sample
from service.tables.table import Column, Numbers, Table

SMALLEST_SPREAD = 1e-60


@dataclass(frozen=True, eq=False)
class Cohort:
    """`values` holds each predictor, coded and without gaps. `rows` says where each row is in the table, from 0."""

    design: Design
    values: list[Floats]
    y: Floats
    rows: Ints
    patients: Ints | None
    weights: Floats | None = None

    @property
    def sample(self) -> Sample:
        return self._standardised[0]

    @property
    def centre(self) -> Floats:
        """Each term's mean; 0 for the intercept."""
        return self._standardised[1]

    @property
    def scale(self) -> Floats:
        return self._standardised[2]

    @cached_property
    def to_standard(self) -> Floats:
        """The matrix that carries coefficients in the user's units to those of `sample`."""
        matrix = np.diag(self.scale)
        matrix[0] += self.centre
        return matrix

    def untangled(self) -> tuple[Sample, Floats]:
        """`sample` with each spline's columns made orthogonal, and the matrix that carries its coefficients back.

        Without ridge it gives the same risks. A skewed predictor's own terms can be too alike to refit quickly.
        """
        x, axes = self.sample.x, np.eye(self.design.width)
        for name in self.design.knots:
            columns = self.design.blocks[name].columns
            axes[np.ix_(columns, columns)] = invert(np.asarray(np.linalg.qr(x[:, columns], mode="r")) / len(x) ** 0.5)
        return replace(self.sample, x=(axes.T @ x.T).T), axes

    def keeping(self, design: Design) -> "Cohort":
        """The same rows under a design with fewer predictors."""
        if design is self.design:
            return self
        return replace(self, design=design, values=[self.values[self.design.names.index(n)] for n in design.names])

    def values_of(self, rows: Ints | slice) -> Floats:
        """(predictors, rows)."""
        return np.array([own[rows] for own in self.values])

    def blocks_of(self, columns: Bools) -> list[str]:
        return [name for name, block in self.design.blocks.items() if columns[block.columns].any()]

    def separation_error(self, columns: Bools, where: str, remedy: str) -> Unusable:
        names = self.blocks_of(columns)
        detail = f"No maximum likelihood estimate exists {where}: the outcome is separated by {listed(names)}. {remedy}"
        return Unusable("separation", detail, {"columns": names})

    @cached_property
    def _standardised(self) -> tuple[Sample, Floats, Floats]:
        terms = self.design.combine(self.design.bases(self.values), len(self.y))
        centre, scale = np.zeros(len(terms)), np.ones(len(terms))
        for j, term in enumerate(terms[1:], 1):
            centre[j] = term.mean()
            term -= centre[j]
            spread = np.sqrt(term @ term / len(term))
            varies = spread > max(SMALLEST_SPREAD, 1e-14 * abs(centre[j]))
            scale[j] = spread if varies else 1
            term *= varies / scale[j]
        return Sample(x=terms.T, y=self.y, weights=self.weights, patients=self.patients), centre, scale


def gather(table: Table, design: Design, outcome: Outcome, recipe: Recipe) -> Cohort:
    """The rows of a training table that have an outcome and, unless the design imputes, every predictor."""
    y, values = observed(table, outcome, recipe), [p.code_column(table[p.name]) for p in design.predictors]
    # A level that occurs only in dropped rows is unknown to the design, so those rows go first.
    dropped = np.isnan(y)
    for own in () if design.imputer else values:
        dropped |= np.isnan(own)
    rows = np.flatnonzero(~dropped)
    if dropped.any():  # Else the table's own arrays serve: in a large fit, copies cost more than the arithmetic.
        values = [own[rows] for own in values]
    if design.imputer:
        values = list(design.fill(np.array(values)))
    patients = None if recipe.patient_id is None else patient_numbers(table[recipe.patient_id], rows)
    return Cohort(design, values, y[rows], rows, patients)


def observed(table: Table, outcome: Outcome, recipe: Recipe | None) -> Floats:
    """1 for the event, 0 for the other value and NaN for a missing one."""
    return outcome.code_column(recoded(table[outcome.column], recipe.recode.get(outcome.column) if recipe else None))


def patient_numbers(column: Column, rows: Ints) -> Ints:
    """Number the patients from 0."""
    missing = column.missing[rows]
    if missing.any():
        detail = f"The patient id {shown(column.name)} is missing in row {rows[missing.argmax()] + 1}. Fill it in."
        raise Unusable("missing_patient_id", detail)
    return np.unique((column.values if isinstance(column, Numbers) else column.codes)[rows], return_inverse=True)[1]
