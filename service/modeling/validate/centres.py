"""Will the model work in another hospital? Leave out each centre, judge it as new data, and pool the results."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Literal, cast

import numpy as np
import scipy
from typing_extensions import TypedDict

from service.errors import Unusable, listed, shown
from service.modeling.design.learning import sorted_levels
from service.modeling.spec.model import Model, finite
from service.modeling.spec.notices import Notice
from service.modeling.validate.answers import GroupPerformance, Intervals
from service.modeling.validate.performance import ValidationSample, defined_intervals
from service.modeling.validate.redevelopment import Redevelopment
from service.modeling.validate.subgroups import numbered_levels
from service.modeling.work import Work
from service.settings import SMALLEST_GROUP
from service.stats.arrays import Ints
from service.stats.metrics.auc import LARGEST_LOGIT, auc, delong_variance
from service.stats.metrics.calibration import (
    calibration_intercept,
    calibration_slope,
    log_observed_expected_variance,
    observed_expected,
)
from service.stats.metrics.disclosure import patient_counts
from service.stats.metrics.pooling import MetaAnalysis, pool
from service.stats.metrics.scored import NO_INTERVAL, ScoredRows
from service.tables.table import Table

PooledMetric = Literal["auc", "calibration_slope", "calibration_intercept", "observed_expected"]

MOST_CENTRES = 2000
FEW_CENTRES = 5
"""With fewer, the spread between centres is hardly known, and the intervals are very wide."""

FROM_POOLING_SCALE: dict[PooledMetric, Callable[[float], float]] = {
    "auc": lambda logit: float(scipy.special.expit(logit)),
    "calibration_slope": float,
    "calibration_intercept": float,
    "observed_expected": lambda log: float(np.exp(min(log, LARGEST_LOGIT))),
}


class CentrePerformance(GroupPerformance):
    """Of a model developed on the other centres. `pooled` names the metrics in whose pool this centre takes part."""

    centre: str
    pooled: list[PooledMetric]


class Heterogeneity(TypedDict):
    """τ, the standard deviation between centres: of the AUC's logit, of log observed/expected, and of the others."""

    auc: float | None
    calibration_slope: float | None
    calibration_intercept: float | None
    observed_expected: float | None


@dataclass(frozen=True, eq=False)
class CentreValidation:
    """`sample` holds the rows of all the `centres` together, and `rows` says where each is in the prepared `table`.

    `metrics` and `intervals` are the pooled ones.
    """

    centres: list[CentrePerformance]
    sample: ValidationSample
    table: Table
    rows: Ints
    metrics: dict[str, float]
    intervals: Intervals
    prediction_intervals: Intervals
    heterogeneity: Heterogeneity
    tally: Counter[str]
    warnings: list[Notice]


def leave_out_each_centre(model: Model, table: Table, column: str, threshold: float, work: Work) -> CentreValidation:
    """A centre of fewer than ten patients, and a row without a centre, only help to develop, and are not judged."""
    redevelopment = Redevelopment(model, table, work)
    cohort = redevelopment.cohort
    labels = cohort.table[column].as_labels()
    names = sorted_levels(labels.levels)
    of_table_row = numbered_levels(labels, names)
    of_row = of_table_row[cohort.rows]
    judged = np.flatnonzero(patient_counts(of_row, len(names) + 1, cohort.patients)[:-1] >= SMALLEST_GROUP)
    if not 2 <= len(judged) <= MOST_CENTRES:
        detail = (
            f"{shown(column)} has {len(judged)} values with {SMALLEST_GROUP} or more patients. "
            f"`centre` needs 2 to {MOST_CENTRES} of those."
        )
        raise Unusable("unusable_centre", detail)
    redevelopment.check_work(len(judged))

    logits, centres, estimates = np.full(len(of_row), np.nan), [], []
    for number in judged:
        sample = redevelopment.without(of_table_row == number, f"the centre {shown(names[number])}")
        logits[of_row == number] = sample.logits
        estimates.append(_on_pooling_scale(sample.first))
        centres.append(
            CentrePerformance(centre=names[number], **sample.performance(threshold), pooled=[*estimates[-1]])
        )

    places = np.flatnonzero(np.isin(of_row, judged))
    together = ValidationSample(y=cohort.y, logits=logits, weights=cohort.weights, patients=cohort.patients).take(
        places
    )
    if not together.first.has_both_outcomes:
        raise Unusable("unusable_centre", f"The large enough centres of {shown(column)} hold only one outcome.")
    pooled = {name: _pool(name, estimates) for name in FROM_POOLING_SCALE}
    is_predictor = not set(cohort.table.sources([column])).isdisjoint(cohort.design.input_names)
    return CentreValidation(
        centres=centres,
        sample=together,
        table=cohort.table,
        rows=cohort.rows[places],
        metrics={name: own.estimate for name, own in pooled.items()},
        intervals=defined_intervals({name: own.interval for name, own in pooled.items()}),
        prediction_intervals=defined_intervals({name: own.prediction_interval for name, own in pooled.items()}),
        heterogeneity=cast(Heterogeneity, {name: finite(own.tau_squared**0.5) for name, own in pooled.items()}),
        tally=redevelopment.tally,
        warnings=_notices(column, centres, len(of_row) - len(places), is_predictor) + redevelopment.warnings,
    )


def _on_pooling_scale(scored: ScoredRows) -> dict[PooledMetric, tuple[float, float]]:
    """Each metric and its variance, on a scale where it is about normal. One that has no variance here is left out."""
    if not scored.has_both_outcomes:
        return {}
    area = auc(scored.eta, scored.y, scored.weights)
    slope, intercept = calibration_slope(scored), calibration_intercept(scored)
    found: dict[PooledMetric, tuple[float, float]] = {
        "auc": (scipy.special.logit(area), delong_variance(scored) / ((area * (1 - area)) ** 2 or np.nan)),
        "calibration_slope": (slope.value, slope.variance),
        "calibration_intercept": (intercept.value, intercept.variance),
        "observed_expected": (np.log(observed_expected(scored)), log_observed_expected_variance(scored)),
    }
    return {name: pair for name, pair in found.items() if isfinite(sum(pair)) and pair[1] > 0}


def _pool(name: PooledMetric, estimates: list[dict[PooledMetric, tuple[float, float]]]) -> MetaAnalysis:
    """On the metric's own scale, but for τ². NaN with fewer than two centres."""
    pairs = [own[name] for own in estimates if name in own]
    if len(pairs) < 2:
        return MetaAnalysis(np.nan, NO_INTERVAL, NO_INTERVAL, np.nan)
    values, variances = np.array(pairs).T
    found, back = pool(values, variances), FROM_POOLING_SCALE[name]
    (low, high), (lowest, highest) = found.interval, found.prediction_interval
    return MetaAnalysis(back(found.estimate), (back(low), back(high)), (back(lowest), back(highest)), found.tau_squared)


def _notices(column: str, centres: list[CentrePerformance], n_unjudged: int, is_predictor: bool) -> list[Notice]:
    details = {}
    if is_predictor:
        details["centre_is_predictor"] = (
            f"The model uses {shown(column)}, but cannot know a new centre's effect. A level that the other centres "
            "lack was given their mean effect, and a number was extrapolated. The model as served refuses a new level."
        )
    if n_unjudged:
        details["centres_not_judged"] = (
            f"{n_unjudged} rows have no centre, or one of fewer than {SMALLEST_GROUP} patients. "
            "They helped to develop the models, and were not judged."
        )
    if partial := [own["centre"] for own in centres if len(own["pooled"]) < len(FROM_POOLING_SCALE)]:
        details["centres_not_pooled"] = (
            f"Left out of some pooled metrics: {listed(partial)}. They have too few patients with one of the outcomes, "
            "or their risks tell the outcomes apart completely. Each centre's `pooled` says where it counts."
        )
    if len(centres) < FEW_CENTRES:
        details["few_centres"] = (
            f"{len(centres)} centres say little about how centres differ, so the intervals are wide."
        )
    return [Notice(code=code, column=column, detail=detail) for code, detail in details.items()]
