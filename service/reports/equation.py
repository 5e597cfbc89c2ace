"""The model written out, so that a reader can compute a risk by hand."""

from dataclasses import dataclass
from math import ceil, log10

import numpy as np

from service.modeling.design.inputs import Categorical, Numeric
from service.modeling.spec.model import Model
from service.reports.names import value_of
from service.reports.rare_levels import common_levels, rare_terms
from service.reports.round_values import rounded, step_of, usual_value
from service.reports.text import figure
from service.stats.arrays import Floats
from service.stats.fit.likelihood import expit

DIGITS = 6
N_TRIALS = 200
DATE_STEP = 30


@dataclass(frozen=True)
class WorkedExample:
    """An imagined patient: their inputs, what is derived from those, and the result."""

    inputs: dict[str, str]
    derived: dict[str, str]
    log_odds: float
    probability: float


@dataclass(frozen=True)
class WrittenEquation:
    """`parts` are (sign, coefficient, term). `n_withheld` counts the terms of rare levels, which are not among them."""

    intercept: str
    parts: list[tuple[str, str, str]]
    n_withheld: int
    knots: dict[str, list[str]]
    example: WorkedExample | None


def equation_of(model: Model) -> WrittenEquation:
    design, (intercept, *slopes) = model.design, model.summary.coefficients
    patient, withheld, largest = _imagined_patient(model), rare_terms(design), abs(intercept.estimate)
    if patient is not None:
        largest = np.abs(design.encode(patient)[:, 0] * [intercept.estimate, *model.estimates[1:]]).max()
    digits = min(DIGITS + ceil(log10(max(largest / 10, 1))), 17)  # Large terms that cancel need more digits.
    return WrittenEquation(
        intercept=figure(intercept.estimate, digits),
        parts=[
            ("−" if slope.estimate < 0 else "+", figure(abs(slope.estimate), digits), slope.term)
            for slope, is_withheld in zip(slopes, withheld[1:], strict=True)
            if not is_withheld
        ],
        n_withheld=int(withheld.sum()),
        knots={name: [figure(knot, digits) for knot in knots] for name, knots in design.knots.items()},
        example=None if patient is None else _worked(model, patient),
    )


def _worked(model: Model, patient: Floats) -> WorkedExample:
    design, logit = model.design, model.logits(patient)
    values = {name: float(own[0]) for name, own in design.columns(patient).items()}
    return WorkedExample(
        inputs={own.name: value_of(own, values[own.name]) for own in design.inputs},
        derived={
            name: value_of(design.variables[name], values[name], DIGITS) for name in design.trees if name in values
        },
        log_odds=float(logit[0]),
        probability=float(expit(logit)[0]),
    )


def _imagined_patient(model: Model) -> Floats | None:
    """Coded values (inputs, 1): the usual ones or, if `derive` has no result for those, some others nearby."""
    design, rng = model.design, np.random.default_rng(0)
    if any(isinstance(own, Categorical) and not len(common_levels(own)) for own in design.variables.values()):
        return None
    n_trials = N_TRIALS if design.derived else 1
    trials = np.array([[usual_value(own)] * n_trials for own in design.inputs], float).reshape(-1, n_trials)
    for own, values in zip(design.inputs, trials, strict=True):
        if isinstance(own, Numeric) and not own.binary:
            moved = values[1:] + rng.integers(0, 4, n_trials - 1) * (DATE_STEP if own.date else step_of(own))
            values[1:] = moved if own.date else [rounded(own, value) for value in moved]
    with np.errstate(all="ignore"):
        is_usable = np.isfinite([np.zeros(n_trials), *design.columns(trials).values()]).all(axis=0)
    return trials[:, [is_usable.argmax()]] if is_usable.any() else None
