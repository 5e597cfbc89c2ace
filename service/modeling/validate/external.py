"""A model's log-odds on a dataset that it was not fitted to, beside what happened."""

from dataclasses import dataclass

import numpy as np

from service.errors import Unusable, shown
from service.modeling.data.cohort import observed, patient_numbers
from service.modeling.data.screening import is_repeated_patient_id
from service.modeling.predict.patients import from_table
from service.modeling.predict.scoring import fault, score
from service.modeling.spec.model import Model
from service.modeling.spec.notices import Notice, dropped_notices
from service.schema import Schema
from service.stats.arrays import Floats, Ints
from service.tables.table import Table

FEW_EVENTS = 100


class NewData(Schema):
    extrapolate: bool = False
    """Accept a dataset in which most values of a predictor lie past its fences."""
    patient_id: str | None = None
    """The new dataset's column that tells which rows are one patient's. By default the model's, if it is there."""


@dataclass(frozen=True, eq=False)
class Tested:
    logits: Floats
    y: Floats
    rows: Ints
    patient_id: str | None
    patients: Ints | None
    values: Floats
    warnings: list[Notice]
    weights: Floats | None = None


def apply_to(model: Model, table: Table, options: NewData) -> Tested:
    """Rows with gaps that the model cannot fill are dropped. Any other fault refuses the dataset."""
    design, recipe = model.design, model.summary.recipe
    y, patients = observed(table, model.outcome, recipe), from_table(design, table)
    scores, gaps = score(model, patients, extrapolate=True), np.isnan(patients.values)
    kept = ~np.isnan(y) & (design.imputer is not None or ~gaps.any(axis=0))
    if scores.faults is not None and (faulty := scores.faults.any(axis=0) & kept).any():
        i = int(faulty.argmax())
        detail = fault(design, patients, int(scores.faults[:, i].argmax()), i)
        raise Unusable("bad_rows", f"Row {i + 1}, {detail} Rows with such faults: {faulty.sum()}.")
    rows = np.flatnonzero(kept)
    rarer = int(min(y[rows].sum(), len(rows) - y[rows].sum()))
    if not rarer:
        raise Unusable("too_few_rows", f"The {len(rows)} usable rows do not hold both values of the outcome.")

    warnings = dropped_notices(table.n_rows - len(rows), len(rows))
    floor, _, _, ceiling = design.limits
    far = (((patients.values < floor) | (patients.values > ceiling)) & kept).sum(axis=1)
    for name, count in zip(design.input_names, far.tolist(), strict=True):
        detail = f"{count} of {len(rows)} values of {shown(name)} lie past the model's fences. Check their unit."
        if count > len(rows) / 2 and not options.extrapolate:
            raise Unusable("past_fences", f"{detail} If it is right, set `extrapolate`.")
        if count:
            warnings.append(Notice(code="past_fences", column=name, detail=detail))
    if rarer < FEW_EVENTS:
        detail = f"The rarer outcome has {rarer} rows. Judging a model on new data needs about {FEW_EVENTS}."
        warnings.append(Notice(code="small_sample", detail=detail))

    known = recipe.patient_id if recipe and recipe.patient_id in table.names else None
    patient_id = known if options.patient_id is None else options.patient_id
    if patient_id is None and not (recipe and recipe.independent_rows):
        for name in (name for name in table.names if is_repeated_patient_id(table, name)):
            detail = f"{shown(name)} looks like a patient id, and repeats. Without `patient_id`, results look too sure."
            warnings.append(Notice(code="repeated_patients", column=name, detail=detail))
    numbers = None if patient_id is None else patient_numbers(table[patient_id], rows)
    return Tested(scores.logit[rows], y[rows], rows, patient_id, numbers, scores.values[:, rows], warnings)
