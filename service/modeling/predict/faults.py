"""Say why a patient's value cannot be used."""

from math import isnan

import numpy as np

from service.errors import Unusable, shown
from service.modeling.design.design import Design
from service.modeling.predict.patients import Absent, Patients
from service.modeling.spec.recipe import LARGEST
from service.stats.arrays import Bools, Floats

MOST_FAULTS = 200
FAULTS_IN_DETAIL = 10


def refusal(design: Design, patients: Patients, marks: Bools) -> Unusable:
    """The error that lists the faults marked in (inputs, n), patient by patient."""
    places = np.argwhere(marks.T)
    faults = [
        {"patient": i + 1, "column": design.input_names[j], "detail": fault(design, patients, j, i)}
        for i, j in places[:MOST_FAULTS].tolist()
    ]
    detail = " ".join(f"Patient {entry['patient']}, {entry['detail']}" for entry in faults[:FAULTS_IN_DETAIL])
    if len(places) > FAULTS_IN_DETAIL:
        detail += f" There are {len(places) - FAULTS_IN_DETAIL} more faults; `errors` lists up to {MOST_FAULTS}."
    return Unusable("bad_patients", detail, {"errors": faults})


def fault(design: Design, patients: Patients, j: int, i: int) -> str:
    """Why input j of patient i cannot be used."""
    patients.deadline.check()
    return f"{shown(design.input_names[j])}: {_reason(design, j, patients.cell(j, i), patients.values[:, i])}"


def _unusable_columns(design: Design, values: Floats, extrapolate: bool) -> dict[str, Bools]:
    """For each column that the log-odds need, the patients whose inputs give it no usable value."""
    columns, unusable = design.columns(values), {}
    for name in design.used:
        floor, _, _, ceiling = design.variables[name].limits
        if extrapolate or name not in design.trees:
            floor, ceiling = -LARGEST, LARGEST
        unusable[name] = ~((columns[name] >= floor) & (columns[name] <= ceiling))
    return unusable


def underivable(design: Design, values: Floats, extrapolate: bool) -> Bools:
    """(inputs, n): the inputs to blame where a column has no usable value: its missing sources, or else all of them."""
    blamed = np.zeros(values.shape, bool)
    for name, patients in _unusable_columns(design, values, extrapolate).items():
        if patients.any():
            sources = [design.input_names.index(source) for source in design.sources(name)]
            gaps = np.isnan(values[sources])
            blamed[sources] |= patients & (gaps | ~gaps.any(axis=0))
    return blamed


def _reason(design: Design, j: int, cell: object, values: Floats) -> str:
    """`values` are the patient's, one for each input."""
    variable, value = design.inputs[j], float(values[j])
    if isinstance(cell, Absent):
        return cell.reason(variable.name, design)
    if isnan(value) and not design.imputer:
        return "The value is missing. Only a model that imputes (see `missing`) can do without it."
    if np.isnan(values).all():
        return "Every value is missing, so there is nothing to impute from. Send at least one."
    try:
        variable.read(cell)
    except Unusable as error:
        return error.detail
    if j in design.binary and value not in (0, 1) and not isnan(value):
        return f"{value:g} is neither 0 nor 1."
    if abs(value) > LARGEST:
        return f"{value:g} is too large to be a measurement."
    floor, _, _, ceiling = variable.limits
    if design.derived and not (value < floor or value > ceiling):
        return _derivation_reason(design, variable.name, design.fill(values[:, None]))
    return f"{value:g} is outside {floor:.4g} to {ceiling:.4g}. Check its unit, or set `extrapolate` to accept it."


def _derivation_reason(design: Design, source: str, values: Floats) -> str:
    unusable = _unusable_columns(design, values, extrapolate=False)
    name = next((name for name in design.used if unusable[name][0] and source in design.sources(name)), source)
    result, (floor, _, _, ceiling) = float(design.columns(values)[name][0]), design.variables[name].limits
    if abs(result) <= LARGEST:
        return (
            f"It makes {shown(name)} {result:g}, outside {floor:.4g} to {ceiling:.4g}. Check it, or set `extrapolate`."
        )
    return f"From it the model can calculate no {shown(name)} that it knows. Check the value."
