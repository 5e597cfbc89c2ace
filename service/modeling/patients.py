"""New patients, coded for a design, from records, from columns of values or from a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from service.errors import nearest, shown
from service.modeling.design import Design
from service.modeling.screening import cell
from service.stats.arrays import Floats
from service.tables.table import Column, Table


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
        columns = [[record[name] for record in records] for name in design.names]
    except KeyError:
        columns = [[record[name] if name in record else Absent(record) for record in records] for name in design.names]
    return from_cells(design, columns, len(records))


def from_cells(design: Design, columns: Sequence[Sequence[object]], n_patients: int) -> Patients:
    """One sequence of cells for each predictor, in the design's order."""
    coded = [predictor.code_cells(cells) for predictor, cells in zip(design.predictors, columns, strict=True)]
    return Patients(np.array(coded, float).reshape(len(coded), n_patients), lambda j, i: columns[j][i])


def from_columns(design: Design, columns: Sequence[Column], n_patients: int) -> Patients:
    """One typed column for each predictor, in the design's order."""
    values = np.empty((len(columns), n_patients))
    for predictor, column, own in zip(design.predictors, columns, values, strict=True):
        own[:] = predictor.code_column(column)
    return Patients(values, lambda j, i: cell(columns[j], i))


def from_table(design: Design, table: Table) -> Patients:
    return from_columns(design, [table[name] for name in design.names], table.n_rows)
