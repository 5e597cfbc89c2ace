"""The rows that a model is fitted to, as arrays."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.prepared import PreparedTable
from service.modeling.data.rows import CohortRows
from service.modeling.design.derivation import blaming
from service.modeling.design.design import Design
from service.stats.arrays import Bools, Floats, Ints, invert
from service.stats.fit.likelihood import Sample

SMALLEST_SPREAD = 1e-60
"""Below this a term's squares and cubes underflow, so it counts as constant."""
ROUNDING = 1e-14
"""A spread that is this share of the mean is what rounding leaves of a constant."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort(CohortRows):
    """`measured` holds each input, coded, with NaN for a gap."""

    design: Design
    measured: list[Floats]
    scaled_on: Ints | None = None
    """The rows whose mean and spread standardise the terms, if not all."""

    @cached_property
    def values(self) -> list[Floats]:
        """`measured` with the gaps filled, if the design imputes."""
        return list(self.design.fill(np.array(self.measured))) if self.design.imputer else self.measured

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
        measured = dict(zip(self.design.input_names, self.measured, strict=True))
        return replace(self, design=design, measured=[measured[name] for name in design.input_names])

    def values_of(self, rows: Ints | slice) -> Floats:
        """(inputs, rows)."""
        return np.array([own[rows] for own in self.values])

    def blocks_of(self, columns: Bools) -> list[str]:
        return [name for name, block in self.design.blocks.items() if columns[block.columns].any()]

    def separation_error(self, columns: Bools, where: str, remedy: str) -> Unusable:
        names = self.blocks_of(columns)
        detail = f"No maximum likelihood estimate exists {where}: the outcome is separated by {listed(names)}. {remedy}"
        return Unusable("separation", detail, {"columns": names})

    @cached_property
    def _standardised(self) -> tuple[Sample, Floats, Floats]:
        """By the weighted mean and standard deviation, so that a penalty treats weights as it does repeated rows."""
        if self.design.derived and self.design.imputer:  # A fold's own imputer may fill the gaps otherwise.
            _check_derived(self)
        terms = self.design.combine(self.design.bases(self.values), len(self.y))
        centre, scale = np.zeros(len(terms)), np.ones(len(terms))
        rows = slice(None) if self.scaled_on is None else self.scaled_on
        weights = None if self.weights is None else self.weights[rows]
        for j, term in enumerate(terms[1:], 1):
            centre[j] = np.average(term[rows], weights=weights)
            term -= centre[j]
            own = term[rows]
            spread = np.sqrt(own @ (own if weights is None else own * weights) / len(own))
            varies = spread > max(SMALLEST_SPREAD, ROUNDING * abs(centre[j]))
            scale[j] = spread if varies else 1
            term *= varies / scale[j]
        offset = self.design.offset_of(self.values)
        return Sample(x=terms.T, y=self.y, weights=self.weights, offset=offset, patients=self.patients), centre, scale


def cohort_of(enrolled: CohortRows, design: Design) -> Cohort:
    measured = coded_inputs(enrolled.table, design)
    if not np.array_equal(enrolled.rows, np.arange(enrolled.table.n_rows)):  # Else the table's own arrays serve.
        measured = [own[enrolled.rows] for own in measured]
    shared = {field.name: getattr(enrolled, field.name) for field in fields(CohortRows)}
    cohort = Cohort(**shared, design=design, measured=measured)
    if design.derived:
        _check_derived(cohort)
    return cohort


def coded_inputs(table: PreparedTable, design: Design) -> list[Floats]:
    """For every row. Each input replays its own `recode`, as it does for a new patient."""
    return [variable.code_column(table.source[variable.name]) for variable in design.inputs]


def _check_derived(cohort: Cohort) -> None:
    with blaming("derive"):
        columns = cohort.design.columns(cohort.values)
    for name in cohort.design.used:
        if (unusable := ~np.isfinite(columns[name])).any():
            detail = (
                f"`derive`, {shown(name)}: with its gaps filled, row {cohort.rows[unusable.argmax()] + 1} has no "
                'usable result. Change the expression, or use `missing: "drop"`.'
            )
            raise Unusable("not_finite", detail)
