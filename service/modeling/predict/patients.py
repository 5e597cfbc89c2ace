"""New patients, coded for a design, from records, from columns of values or from a table."""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.errors import nearest, shown
from service.modeling.data.screening import cell
from service.modeling.design.design import Design
from service.modeling.design.inputs import Input, Numeric
from service.stats.arrays import Floats
from service.tables.table import Numbers, Table

MANY = 32


class Absent:
    """Stands for a key that a record lacks. No predictor can read it."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.record = record

    def reason(self, name: str, design: Design) -> str:
        if typo := nearest(name, (key for key in islice(self.record, 50) if key not in design.blocks)):
            return f"The key is absent, but {shown(typo)} is there. Did you mean {shown(name)}?"
        return "The key is absent." + (" Send null to have it imputed." if design.imputer else "")


@dataclass(slots=True)
class Patients:
    """`values` is (predictors, n). `cell(predictor, patient)` gives what was sent, to explain a fault."""

    values: Floats
    cell: Callable[[int, int], object]


def from_records(design: Design, records: Sequence[Mapping[str, Any]]) -> Patients:
    try:
        columns = [[record[name] for record in records] for name in design.input_names]
    except KeyError:
        columns = [
            [record[name] if name in record else Absent(record) for record in records] for name in design.input_names
        ]
    return from_cells(design, columns, len(records))


def from_cells(design: Design, columns: Sequence[Sequence[object]], n_patients: int) -> Patients:
    """One sequence of cells for each predictor, in the design's order."""
    if n_patients < MANY:
        coded: list[Any] = [p.code_cells(cells) for p, cells in zip(design.inputs, columns, strict=True)]
    else:
        coded = [_code_many(p, cells) for p, cells in zip(design.inputs, columns, strict=True)]
    return Patients(np.array(coded, float).reshape(len(coded), n_patients), lambda j, i: columns[j][i])


def from_arrays(design: Design, columns: Sequence[NDArray[Any]], n_patients: int) -> Patients:
    """One array for each predictor: of cells, or of float64, where NaN is a missing value."""
    values = np.empty((len(columns), n_patients))
    for predictor, column, own in zip(design.inputs, columns, values, strict=True):
        is_cells = column.dtype == object
        own[:] = _code_many(predictor, column.tolist()) if is_cells else predictor.code_column(Numbers("", column))
    return Patients(values, lambda j, i: columns[j].item(i))


def plain_numbers(cells: Sequence[Any]) -> Floats | None:
    """The cells as an array, if all are numbers. Packing is five times as fast as asking each for its type."""
    try:
        values = np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
    except struct.error:
        return None
    maybe_true_or_false = ((values == 0) | (values == 1)).nonzero()[0].tolist()
    return None if bool in map(type, map(cells.__getitem__, maybe_true_or_false)) else values


def _code_many(predictor: Input, cells: Sequence[object]) -> Floats | Sequence[float]:
    if isinstance(predictor, Numeric) and predictor.is_plain and (numbers := plain_numbers(cells)) is not None:
        return numbers
    # Each distinct cell is read once. That needs cells of one type, as 1 and true are equal keys.
    if set(map(type, cells)) in ({str}, {int}, {bool}):
        return list(map({cell: predictor.code(cell) for cell in set(cells)}.__getitem__, cells))
    return predictor.code_cells(cells)


def from_table(design: Design, table: Table) -> Patients:
    columns = [table[name] for name in design.input_names]
    values = np.empty((len(columns), table.n_rows))
    for predictor, column, own in zip(design.inputs, columns, values, strict=True):
        own[:] = predictor.code_column(column)
    return Patients(values, lambda j, i: cell(columns[j], i))
