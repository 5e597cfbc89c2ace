"""Odds ratios that mean something: each compares two patients who differ in one predictor.

A spline's or an interaction's own coefficients have no such meaning.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.spec.model import Model
from service.reports.text import figure, joined, short, value_of
from service.stats.arrays import Floats
from service.stats.fit.likelihood import Z95

MOST_STRATA = 4


@dataclass(frozen=True)
class Contrast:
    """On the scale of log-odds."""

    label: str
    estimate: float
    limits: tuple[float, float] | None

    @property
    def strength(self) -> float:
        return abs(self.estimate) / (max(self.limits[1] - self.limits[0], 1e-300) if self.limits else 1)


def contrasts(model: Model) -> list[Contrast]:
    predictors, labels, patients = model.design.inputs, [], []
    usual = np.array([usual_value(predictor) for predictor in predictors])
    for j, predictor in enumerate(predictors):
        strata = list(_strata(model, predictor.name))
        for change, pair in _changes(predictor):
            for where, held in strata:
                both = np.array([usual, usual])
                both[:, list(held)], both[:, j] = list(held.values()), pair
                labels.append(f"{short(predictor.name, 26)}{change}{where}")
                patients.append(both)
    if not labels:
        return []
    terms = model.design.encode(np.concatenate(patients).T)
    return [_measured(model, *pair) for pair in zip(labels, (terms[:, 1::2] - terms[:, ::2]).T, strict=True)]


def usual_value(predictor: Input) -> float:
    """A round value near the typical one. An imported equation has none, and takes what it knows of the range."""
    if isinstance(predictor, Categorical):
        return predictor.typical or 0
    known = predictor.knots or predictor.fences or [0]
    return rounded(predictor, float(np.median(known)) if predictor.typical is None else predictor.typical)


def step_of(predictor: Numeric) -> float:
    """A power of ten that is a fair part of the spread. A long tail must not set it."""
    ends = predictor.range or predictor.fences or predictor.knots
    if predictor.binary or not ends:
        return 1
    spread = predictor.cuts[-1] - predictor.cuts[0] if len(predictor.cuts) > 1 else (ends[-1] - ends[0]) / 1.5
    return 10.0 ** floor(log10(spread))


def rounded_range(predictor: Numeric) -> tuple[float, float] | None:
    """Rounded outwards, since the lowest and the highest value are each one patient's."""
    if not (ends := predictor.range or predictor.fences):
        return None
    step = step_of(predictor) / 2
    low, high = floor(round(ends[0] / step, 9)) * step, ceil(round(ends[1] / step, 9)) * step
    return rounded(predictor, low), rounded(predictor, high)


def rounded(predictor: Numeric, value: float) -> float:
    """To a tenth of a step, but to two significant digits at least."""
    return round(value, 1 - floor(log10(min(step_of(predictor), abs(value) or 1)) + 1e-9))


def _changes(predictor: Input) -> Iterator[tuple[str, tuple[float, float]]]:
    start = usual_value(predictor)
    if isinstance(predictor, Categorical) or predictor.binary:
        pairs = [(0.0, level + 1.0) for level in range(len(predictor.terms))]
    elif predictor.knots:
        ends = dict.fromkeys(rounded(predictor, knot) for knot in predictor.knots)
        pairs = [(start, end) for end in ends if abs(end - start) > 0.02 * (max(ends) - min(ends))]
    else:
        unit = f" {short(predictor.unit, 12)}" if predictor.unit else ""
        yield f", per {figure(step_of(predictor))}{unit}", (start, start + step_of(predictor))
        return
    for first, second in pairs:
        yield f": {value_of(predictor, second)} vs {value_of(predictor, first)}", (first, second)


def _strata(model: Model, name: str) -> Iterator[tuple[str, dict[int, float]]]:
    """The values of the predictors that this one interacts with. A single one is varied."""
    design = model.design
    partners = [design.input_names.index(pair[pair[0] == name]) for pair in design.interactions if name in pair]
    choices = [{j: usual_value(design.inputs[j]) for j in partners}]
    if len(partners) == 1:
        choices = [{partners[0]: value} for value in _spread(design.inputs[partners[0]])]
    for held in choices:
        values = [f"{short(design.input_names[j], 16)} = {value_of(design.inputs[j], at)}" for j, at in held.items()]
        yield f", at {joined(values, 2)}" if held else "", held


def _spread(predictor: Input) -> list[float]:
    if isinstance(predictor, Categorical) or predictor.binary:
        n_levels = len(predictor.terms) + 1
        return list(range(n_levels)) if n_levels <= MOST_STRATA else [usual_value(predictor)]
    known = predictor.cuts or predictor.fences or [usual_value(predictor)]
    return sorted({rounded(predictor, known[0]), rounded(predictor, known[-1])})


def _measured(model: Model, label: str, difference: Floats) -> Contrast:
    estimate, moved = float(model.beta @ difference), np.flatnonzero(difference)
    if len(moved) == 1:  # The coefficient's own interval, which under Firth is not Wald's.
        own, by = model.summary.coefficients[moved[0]], float(difference[moved[0]])
        if own.lower is not None and own.upper is not None:
            low, high = sorted((own.lower * by, own.upper * by))
            return Contrast(label, estimate, (low, high))
    if model.spread is None:
        return Contrast(label, estimate, None)
    half = Z95 * float(np.sqrt(abs(difference @ model.spread @ difference)))
    return Contrast(label, estimate, (estimate - half, estimate + half))
