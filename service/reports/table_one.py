"""A paper's Table 1: who the patients are. It has a dash wherever a figure would describe fewer than ten of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from service.modeling.data.cohort import Cohort
from service.modeling.design.design import Design
from service.modeling.design.inputs import Categorical, Input
from service.modeling.spec.model import Model
from service.modeling.validate.characteristics import Characteristic, InputSummary, Stratum, characteristics_of
from service.modeling.validate.external import Tested
from service.reports.factors import is_date
from service.reports.names import name_of
from service.reports.text import ABSENT, figure, isolated, percent

Cell = tuple[str, str]
"""A figure, and what follows it in brackets."""

HIDDEN: Cell = (ABSENT, "")


@dataclass(frozen=True)
class PatientGroup:
    """One column: the `stratum` of a cohort that has these `characteristics`."""

    title: str
    n_rows: int
    characteristics: list[Characteristic]
    stratum: Stratum


@dataclass(frozen=True)
class TableRow:
    """One that `is_part` is a level or the gaps of the input above it. A heading has no cells."""

    label: str
    cells: list[Cell]
    is_part: bool = False


@dataclass(frozen=True)
class TableOne:
    groups: list[PatientGroup]
    rows: list[TableRow]

    @property
    def hides_figures(self) -> bool:
        return any(HIDDEN in row.cells for row in self.rows)


def own_characteristics(design: Design, rows: Cohort | Tested) -> list[Characteristic]:
    """Of the inputs, and then of the predictors that are made from dates, since a date itself is never described."""
    found = characteristics_of(design, rows)
    dates = {variable.name for variable in design.inputs if is_date(variable)}
    made = [own for own in design.predictors if own.name in design.trees and dates & set(design.sources(own.name))]
    if made:
        columns = design.columns(rows.measured)
        values = np.array([columns[variable.name] for variable in made])
        values[np.isinf(values)] = np.nan
        found += characteristics_of(Design(inputs=made, names=[]), replace(rows, measured=values))  # type: ignore[arg-type]
    return found


def by_outcome(title: str, n_rows: int, n_events: int, characteristics: list[Characteristic]) -> list[PatientGroup]:
    return [
        PatientGroup(title, n_rows, characteristics, "all"),
        PatientGroup("With the event", n_events, characteristics, "events"),
        PatientGroup("Without", n_rows - n_events, characteristics, "others"),
    ]


def table_one(model: Model, groups: list[PatientGroup]) -> TableOne:
    """It has the inputs that the last group has."""
    variables = (model.candidates or model.design).variables
    by_column = [{own["column"]: own[group.stratum] for own in group.characteristics} for group in groups]
    rows: list[TableRow] = []
    for characteristic in groups[-1].characteristics:
        name = characteristic["column"]
        summaries = [own.get(name) for own in by_column]
        rows += _rows_of(model, variables[name], characteristic["levels"], summaries, groups)
    return TableOne(groups, rows)


def _rows_of(
    model: Model,
    variable: Input,
    levels: list[str] | None,
    summaries: list[InputSummary | None],
    groups: list[PatientGroup],
) -> Iterator[TableRow]:
    name, pairs = name_of(model, variable), list(zip(summaries, groups, strict=True))

    def counted(level: int) -> list[Cell]:
        return [_count(own["counts"][level] if own and own["counts"] else None, own, group) for own, group in pairs]

    if isinstance(variable, Categorical):
        yield TableRow(name, [])
        for index, level in enumerate(variable.levels):
            if level not in variable.rare:
                yield TableRow(isolated(level), counted(index), is_part=True)
        if variable.rare:
            yield TableRow("Rare levels", [HIDDEN] * len(groups), is_part=True)
    elif levels:
        yield TableRow(f"{name} = 1", counted(1))
    else:
        yield TableRow(name, [("a date", "") if variable.date else _quartiles(own) for own in summaries])
    if any(own and own["n_missing"] != 0 for own in summaries):
        gaps = [_count(own["n_missing"] if own else None, None, group) for own, group in pairs]
        if set(gaps) != {HIDDEN}:
            yield TableRow("Missing", gaps, is_part=True)


def _count(count: int | None, summary: InputSummary | None, group: PatientGroup) -> Cell:
    """With its share of the group's rows or, given the input's `summary`, of those in which it was measured."""
    if count is None:
        return HIDDEN
    total = group.n_rows - ((summary["n_missing"] or 0) if summary else 0)
    return f"{count:,}", f"({percent(count / total)})" if count else ""


def _quartiles(summary: InputSummary | None) -> Cell:
    if not (summary and summary["quartiles"]):
        return HIDDEN
    lower, median, upper = map(figure, summary["quartiles"])
    return median, f"({lower} to {upper})"
