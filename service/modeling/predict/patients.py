"""New patients, coded for a design, from records, from columns of values or from a table."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.errors import Unusable, nearest, shown
from service.modeling.data.screening import cell
from service.modeling.design.design import Design
from service.modeling.design.inputs import Input, Numeric
from service.modeling.predict.deadline import NO_DEADLINE, Deadline
from service.stats.arrays import Floats
from service.tables.table import Numbers, Table

Records = Sequence[Mapping[str, Any]]
"""One mapping for each patient, from names to cells."""

NUMBERS_AND_GAPS = frozenset({int, float, NoneType})
FIELDS_SEARCHED_FOR_A_TYPO = 50
MOST_UNITS = 200
"""In one call. Each new one takes a millisecond or more to parse."""


class Absent:
    """Stands for a field that a record lacks. No input can read it."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.record = record

    def reason(self, name: str, design: Design) -> str:
        unused = (field for field in islice(self.record, FIELDS_SEARCHED_FOR_A_TYPO) if field not in design.input_names)
        if typo := nearest(name, unused):
            return f"No value was sent for it, but {shown(typo)} is there. Did you mean {shown(name)}?"
        return "No value was sent for it." + (" Send null to have it imputed." if design.imputer else "")


@dataclass(slots=True)
class Patients:
    """`values` are coded, (inputs, n). `cell(input, patient)` gives what was sent, to explain a fault."""

    values: Floats
    cell: Callable[[int, int], object]
    deadline: Deadline = NO_DEADLINE
    """It also bounds imputing their gaps and explaining their faults."""


@dataclass(slots=True)
class FlatRecords:
    """The cells of records, patient after patient, each in the order of the design's inputs."""

    cells: list[Any]
    n_patients: int

    def __len__(self) -> int:
        return self.n_patients


def from_records(design: Design, records: Records | FlatRecords, deadline: Deadline = NO_DEADLINE) -> Patients:
    n_inputs = len(design.inputs)
    cells = records.cells if isinstance(records, FlatRecords) else _flatten(design.input_names, records, deadline)
    if all(map(takes_numbers, design.inputs)) and (numbers := plain_numbers(cells)) is not None:
        values = np.ascontiguousarray(numbers.reshape(len(records), n_inputs).T)
        return Patients(values, lambda j, i: cells[i * n_inputs + j], deadline)
    return from_cells(design, [cells[j::n_inputs] for j in range(n_inputs)], len(records), deadline)


def from_cells(
    design: Design, columns: Sequence[Sequence[object]], n_patients: int, deadline: Deadline = NO_DEADLINE
) -> Patients:
    """One sequence of cells for each input, in the design's order."""
    values, units = np.empty((len(columns), n_patients)), set[str]()
    for variable, cells, own in zip(design.inputs, columns, values, strict=True):
        own[:] = _code(variable, cells, deadline, units)
    return Patients(values, lambda j, i: columns[j][i], deadline)


def from_arrays(
    design: Design, columns: Sequence[NDArray[Any]], n_patients: int, deadline: Deadline = NO_DEADLINE
) -> Patients:
    """One array for each input: of cells, or of float64, where NaN stands for null."""
    values, units = np.empty((len(columns), n_patients)), set[str]()
    for variable, column, own in zip(design.inputs, columns, values, strict=True):
        if column.dtype == object:
            own[:] = _code(variable, column.tolist(), deadline, units)
        elif takes_numbers(variable):
            own[:] = column
        else:
            deadline.check()
            own[:] = np.where(np.isnan(column), np.nan, variable.code_column(Numbers("", column)))
    return Patients(values, lambda j, i: columns[j].item(i), deadline)


def from_table(design: Design, table: Table) -> Patients:
    columns = [table[name] for name in design.input_names]
    values = np.empty((len(columns), table.n_rows))
    for variable, column, own in zip(design.inputs, columns, values, strict=True):
        own[:] = variable.code_column(column)
    return Patients(values, lambda j, i: cell(columns[j], i))


def plain_numbers(cells: Sequence[Any]) -> Floats | None:
    """The cells as an array, if each is a number or None, which becomes NaN."""
    try:
        # Packing is five times as fast as asking each cell for its type, but it takes true and false as well.
        values = np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
    except struct.error:
        return np.array(cells, float) if NUMBERS_AND_GAPS.issuperset(map(type, cells)) else None
    maybe_true_or_false = (values == values.astype(bool)).nonzero()[0].tolist()
    return None if bool in map(type, map(cells.__getitem__, maybe_true_or_false)) else values


def _flatten(names: list[str], records: Records, deadline: Deadline) -> list[Any]:
    try:
        return [record[name] for record in records for name in names]
    except KeyError:
        cells = []
        for record in records:
            deadline.check()
            absent = Absent(record)
            cells += [record.get(name, absent) for name in names]
        return cells


def takes_numbers(variable: Input) -> bool:
    """Whether a number is its own coded value."""
    return isinstance(variable, Numeric) and variable.is_plain


def _code(variable: Input, cells: Sequence[Any], deadline: Deadline, units: set[str]) -> Floats | Sequence[float]:
    """`units` are those that the call has named so far, and gains those of these cells."""
    kinds = set(map(type, cells))
    if dict in kinds:
        units.update(unit for own in cells if type(own) is dict and isinstance(unit := own.get("unit"), str))
        if len(units) > MOST_UNITS:
            detail = f"One call takes up to {MOST_UNITS} different units. Check that each `unit` holds only a unit."
            raise Unusable("too_many_units", detail)
    if takes_numbers(variable) and kinds <= NUMBERS_AND_GAPS:
        return cells  # NumPy makes NaN of None.
    # Each distinct cell is read once. That needs cells of one type, as 1 and true are equal keys.
    if kinds - {NoneType} in ({str}, {int}, {bool}):
        distinct = set(cells)
        return list(map(dict(zip(distinct, _code_each(variable, distinct, deadline), strict=True)).__getitem__, cells))
    return _code_each(variable, cells, deadline)


def _code_each(variable: Input, cells: Iterable[object], deadline: Deadline) -> list[float]:
    coded = []
    for own in cells:
        deadline.check()
        coded.append(inf if isinstance(own, Absent) else variable.code(own))
    return coded
