"""A model's log-odds on a dataset that it was not fitted to, beside what happened."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.new_data import NewDataReview, review_new_data
from service.modeling.data.rows import CohortRows, RowsAtRisk, enrol
from service.modeling.data.screening import cell, is_identifying
from service.modeling.data.unmatched import unmatched_notices
from service.modeling.predict.faults import fault
from service.modeling.predict.patients import Patients
from service.modeling.predict.scoring import score
from service.modeling.spec.model import Model
from service.modeling.spec.notices import Notice, dropped_notices
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import NewData
from service.settings import Limits
from service.stats.arrays import Bools, Floats, Ints
from service.stats.fit.likelihood import expit
from service.tables.table import Table

FEW_EVENTS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class Tested(CohortRows):
    """`measured` is (inputs, n), coded, with NaN for a gap. In `values` the gaps are filled."""

    logits: Floats
    measured: Floats
    values: Floats
    expected_rate: float | None
    """Under `follow_up`: the mean risk of all who were followed, those lost before the horizon too."""
    outcome: Outcome
    options: NewData
    """Those of the request, with what they take over from the model."""
    warnings: list[Notice]


def apply_to(model: Model, table: Table, options: NewData, limits: Limits | None = None) -> Tested:
    """Ask what is in doubt. Rows with gaps that the model cannot fill are dropped; any other fault is a refusal."""
    review = review_new_data(model, table, options)
    review.own.check_calculable(review.own.trees, review.eligible.rows)
    incomplete = np.logical_or.reduce([np.zeros(table.n_rows, bool), *review.gaps.values()])
    enrolled = enrol(review.table, review.eligible, review.outcome, incomplete, review.options, limits or Limits())
    rows, y = enrolled.rows, enrolled.y
    if limits:
        model.design.check(limits, len(rows))

    patients = Patients(review.values.take(rows, axis=1), lambda j, i: _quotable_cell(review, j, int(rows[i])))
    scores = score(model, patients, extrapolate=True, for_validation=True)
    if scores.faults is not None:
        raise _bad_rows(model, patients, scores.faults, rows)
    n_rarer = int(min(y.sum(), len(y) - y.sum()))
    if not n_rarer:
        raise _one_outcome(model, len(rows))

    warnings = dropped_notices(enrolled.flow.n_dropped, len(rows))
    warnings += unmatched_notices(review.own, review.options)
    warnings += _fence_notices(model, patients.values, options.extrapolate)
    if n_rarer < FEW_EVENTS:
        detail = f"The rarer outcome has {n_rarer} rows. Judging a model on new data needs about {FEW_EVENTS}."
        warnings.append(Notice(code="small_sample", detail=detail))
    return Tested(
        **{field.name: getattr(enrolled, field.name) for field in fields(CohortRows)},
        logits=scores.logit,
        expected_rate=_expected_rate(review, enrolled.followed) if enrolled.followed else None,
        measured=patients.values,
        values=scores.values,
        outcome=review.outcome,
        options=review.options,
        warnings=warnings,
    )


def recalibration_rows(model: Model, table: Table) -> Tested:
    """The rows to which this model was recalibrated."""
    assert model.summary.recalibration
    return apply_to(model, table, model.summary.recalibration.data)


def _one_outcome(model: Model, n_rows: int) -> Unusable:
    detail, recipe = f"The {n_rows} usable rows do not hold both values of the outcome.", model.summary.recipe
    if recipe and (replaced := recipe.recode.get(recipe.outcome)):
        detail += f" The model's `recode` replaces {listed(replaced)}, so code the outcome as its training file did."
    return Unusable("too_few_rows", detail)


def _expected_rate(review: NewDataReview, followed: RowsAtRisk) -> float:
    """A lost patient whose values cannot be scored is passed over."""
    patients = Patients(review.values[:, followed.rows], lambda j, i: _quotable_cell(review, j, int(followed.rows[i])))
    risks = expit(score(review.model, patients, extrapolate=True, for_validation=True).logit)
    scored = ~np.isnan(risks)
    return float(np.average(risks[scored], weights=followed.weights[scored]))


def _quotable_cell(review: NewDataReview, j: int, row: int) -> object:
    column = review.own[review.model.design.input_names[j]]
    return "…" if column.type != "number" and is_identifying(column) else cell(column, row)


def _bad_rows(model: Model, patients: Patients, faults: Bools, rows: Ints) -> Unusable:
    faulty = faults.any(axis=0)
    first = int(faulty.argmax())
    detail = fault(model.design, patients, int(faults[:, first].argmax()), first)
    remedy = "`recode`, `derive` and `where` can bring the dataset into the model's terms."
    return Unusable("bad_rows", f"Row {rows[first] + 1}, {detail} Rows with such faults: {faulty.sum()}. {remedy}")


def _fence_notices(model: Model, values: Floats, extrapolate: bool) -> Iterator[Notice]:
    floor, _, _, ceiling = model.design.limits
    n_far, n_rows = ((values < floor) | (values > ceiling)).sum(axis=1), values.shape[1]
    for name, count in zip(model.design.input_names, n_far.tolist(), strict=True):
        detail = f"{count} of {n_rows} values of {shown(name)} lie past the model's fences. Check their unit."
        if count > n_rows / 2 and not extrapolate:
            raise Unusable("past_fences", f"{detail} If it is right, set `extrapolate`.")
        if count:
            yield Notice(code="past_fences", column=name, detail=detail)
