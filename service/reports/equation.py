"""The model written out, so that a reader can compute a risk by hand."""

from dataclasses import dataclass
from math import ceil, log10

import numpy as np

from service.modeling.predict.scoring import risks
from service.modeling.spec.model import Model
from service.reports.contrasts import usual_value
from service.reports.text import figure, value_of

DIGITS = 6


@dataclass(frozen=True)
class Equation:
    """`parts` are (sign, coefficient, term). `patient` is an imagined one, whose result follows."""

    intercept: str
    parts: list[tuple[str, str, str]]
    knots: dict[str, list[str]]
    patient: dict[str, str]
    log_odds: float
    probability: float


def equation_of(model: Model) -> Equation:
    design, (intercept, *slopes) = model.design, model.summary.coefficients
    usual = np.array([usual_value(predictor) for predictor in design.inputs], float)[:, None]
    # Large terms that cancel need more digits.
    largest = np.abs(design.encode(usual)[:, 0] * [intercept.estimate, *model.estimates[1:]]).max()
    digits = min(DIGITS + ceil(log10(max(largest / 10, 1))), 17)
    logit, probability, _, _ = risks(model, usual)
    return Equation(
        intercept=figure(intercept.estimate, digits),
        parts=[("−" if c.estimate < 0 else "+", figure(abs(c.estimate), digits), c.term) for c in slopes],
        knots={name: [figure(knot, digits) for knot in knots] for name, knots in design.knots.items()},
        patient={p.name: value_of(p, value, most=1000) for p, value in zip(design.inputs, usual[:, 0], strict=True)},
        log_odds=float(logit[0]),
        probability=float(probability[0]),
    )
