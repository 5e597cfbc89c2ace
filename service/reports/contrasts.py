"""Odds ratios that mean something: each compares two patients who differ in one input.

The coefficients of a spline, an interaction or a derived column have no such meaning by themselves.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.spec.model import Model
from service.reports.factors import Factor, factors_of, varies
from service.reports.names import label_of, unit_of, value_of
from service.reports.rare_levels import common_levels
from service.reports.round_values import rounded, step_of, usual_value
from service.reports.text import figure, joined
from service.stats.arrays import Floats
from service.stats.fit.likelihood import Z95

MOST_STRATA = 4
MOST_NAMED_PARTNERS = 2
STRAIGHTNESS_POINTS = 65
STRAIGHT = 1e-9
"""A term is a straight line if its second differences are below this share of its size, which rounding explains."""
TOO_NEAR = 0.02
"""A value within this share of a curve's span from the usual value would give an odds ratio of about 1."""


@dataclass(frozen=True)
class Contrast:
    """On the scale of log-odds."""

    label: str
    estimate: float
    limits: tuple[float, float] | None

    @property
    def strength(self) -> float:
        """The distance from no effect, in widths of the interval."""
        return abs(self.estimate) / (max(self.limits[1] - self.limits[0], 1e-300) if self.limits else 1)


def contrasts(model: Model) -> list[Contrast]:
    """Where a derived column cannot be calculated for either patient, or is the same for both, there is none."""
    found, usual = list[Contrast](), dict[int, Floats]()
    for factor in factors_of(model):
        if id(factor.model) not in usual:
            usual[id(factor.model)] = np.array([usual_value(own) for own in factor.model.design.inputs], float)
        for where, held in _strata(factor):
            patient = usual[id(factor.model)].copy()
            patient[list(held)] = list(held.values())
            found += _Effect(factor, patient).contrasts(where)
    return found


@dataclass(frozen=True, eq=False)
class _Effect:
    """What one factor does to a `patient`, whose coded values are (inputs,)."""

    factor: Factor
    patient: Floats

    def contrasts(self, where: str) -> Iterator[Contrast]:
        """`where` ends each label. Of several values that give the same terms, as above a cap, the first is taken."""
        model, changes = self.factor.model, self._changes()
        terms = self._terms(np.array(list(changes.values())).ravel())
        with np.errstate(invalid="ignore"):
            differences = (terms[:, 1::2] - terms[:, ::2]).T
        is_curve = isinstance(self.factor.variable, Numeric) and len(changes) > 1
        seen = {np.zeros(len(terms)).tobytes()}
        for change, difference in zip(changes, differences, strict=True):
            if np.isfinite(difference).all() and not (is_curve and difference.tobytes() in seen):
                seen.add(difference.tobytes())
                label = f"{label_of(model, self.factor.variable.name)}{change}{where}"
                yield _measured(model, label, difference[:-1], float(difference[-1]))

    def _changes(self) -> dict[str, tuple[float, float]]:
        """The words for each change, and the two values that it lies between."""
        variable, start = self.factor.variable, usual_value(self.factor.variable)
        unit = f" {unit_of(variable)}".rstrip()
        if isinstance(variable, Categorical):
            levels = common_levels(variable).tolist()
            pairs = [(levels[0], level) for level in levels[1:]]
        elif variable.binary:
            pairs = [(0, 1)]
        elif self._is_straight(variable):
            step = step_of(variable)
            start = self._span(variable)[0] if self._is_transformed else start
            return {f", per {figure(step)}{unit.removesuffix('s') if step == 1 else unit}": (start, start + step)}
        else:
            ends = _landmarks(variable)
            pairs = [(start, end) for end in ends if abs(end - start) > TOO_NEAR * (ends[-1] - ends[0])]
        return {f": {value_of(variable, to)} vs {value_of(variable, at)}{unit}": (at, to) for at, to in pairs}

    def _is_straight(self, variable: Numeric) -> bool:
        if variable.knots or not self._is_transformed:
            return not variable.knots
        terms = self._terms(np.linspace(*self._span(variable), STRAIGHTNESS_POINTS))
        with np.errstate(invalid="ignore"):
            bends = np.abs(np.diff(terms, 2)).max(axis=1)
        return bool(np.isfinite(terms).all() and (bends <= STRAIGHT * np.abs(terms).max(axis=1)).all())

    @staticmethod
    def _span(variable: Numeric) -> tuple[float, float]:
        ends = variable.range or variable.fences or variable.knots or (0, 1)
        return ends[0], ends[-1]

    @cached_property
    def _fed(self) -> set[str]:
        return _columns_fed_by(self.factor)

    @property
    def _is_transformed(self) -> bool:
        return bool(self._fed - {self.factor.variable.name})

    def _terms(self, values: Floats) -> Floats:
        """(terms + 1, values), with the offset last. What does not depend on the factor is 0, calculable or not."""
        design, patients = self.factor.model.design, self.patient[:, None].repeat(len(values), axis=1)
        patients[self.factor.index] = values
        terms = np.zeros((design.width + 1, len(values)))
        with np.errstate(all="ignore"):
            every = design.encode(patients)
        for block in design.blocks.values():
            if block.predictors & self._fed:
                terms[block.columns] = every[block.columns]
        if design.offset in self._fed:
            terms[-1] = design.offset_of(patients)
        return terms


def _columns_fed_by(factor: Factor) -> set[str]:
    """The predictors and the offset that are the factor, or are made from it."""
    design, name = factor.model.design, factor.variable.name
    return {own for own in design.used if own == name or (own in design.trees and name in design.sources(own))}


def _landmarks(variable: Numeric) -> list[float]:
    """Rising values at which to read a curve: its knots, or about the 10th, 30th, 70th and 90th percentiles."""
    cuts, ends = variable.cuts, variable.range or variable.fences or (0, 1)
    if variable.knots:
        values = variable.knots
    elif len(cuts) >= MOST_STRATA:
        values = [cuts[0], cuts[len(cuts) // 4], cuts[-1 - len(cuts) // 4], cuts[-1]]
    else:
        values = np.linspace(ends[0], ends[1], 5).tolist()
        values = np.rint(values).tolist() if variable.range and all(end % 1 == 0 for end in ends) else values
    return sorted({rounded(variable, value) for value in values})


def _strata(factor: Factor) -> Iterator[tuple[str, dict[int, float]]]:
    """The values of the inputs on which this one's effect depends, in words and by index. A single one is varied."""
    model, design, fed = factor.model, factor.model.design, _columns_fed_by(factor)
    linked = fed.union(*(pair for pair in design.interactions if fed.intersection(pair)))
    sources = sorted(map(design.input_names.index, design.sources(*linked)))
    partners = [j for j in sources if j != factor.index and varies(design.inputs[j])]
    if len(partners) > MOST_NAMED_PARTNERS:
        yield ", others at usual values", {}
        return
    choices = [{j: usual_value(design.inputs[j]) for j in partners}]
    if len(partners) == 1:
        choices = [{partners[0]: value} for value in _spread(design.inputs[partners[0]])]
    for held in choices:
        values = [
            f"{label_of(model, design.input_names[j])} = {value_of(design.inputs[j], at)}" for j, at in held.items()
        ]
        yield f", at {joined(values)}" if held else "", held


def _spread(partner: Input) -> list[float]:
    """A few values that show how an effect changes with this input."""
    if isinstance(partner, Categorical):
        levels: list[float] = common_levels(partner).tolist()
        return levels if len(levels) <= MOST_STRATA else [usual_value(partner)]
    if partner.binary:
        return [0, 1]
    known = partner.cuts or partner.fences
    return sorted({rounded(partner, known[0]), rounded(partner, known[-1])}) if known else [usual_value(partner)]


def _measured(model: Model, label: str, difference: Floats, of_offset: float) -> Contrast:
    """βᵀd ± 1.96 √(dᵀVd), for the difference d in the terms, plus the difference in the offset."""
    estimate, moved = float(model.beta @ difference) + of_offset, np.flatnonzero(difference)
    if len(moved) == 1:  # The coefficient's own interval, which under Firth or multiple imputation is not Wald's.
        own, by = model.summary.coefficients[moved[0]], float(difference[moved[0]])
        if own.lower is not None and own.upper is not None:
            low, high = sorted((own.lower * by, own.upper * by))
            return Contrast(label, estimate, (low + of_offset, high + of_offset))
    if model.spread is None or not len(moved):
        return Contrast(label, estimate, None)
    half = Z95 * float(np.sqrt(abs(difference[moved] @ model.spread[np.ix_(moved, moved)] @ difference[moved])))
    return Contrast(label, estimate, (estimate - half, estimate + half))
