"""Which columns can be predictors, and which look like a patient's id."""

import re
from typing import Literal

import numpy as np

from service.errors import Unusable, shown
from service.modeling.spec.recipe import LARGEST
from service.stats.arrays import Floats
from service.tables.cells import to_number
from service.tables.table import Column, Labels, Numbers, Table

Reason = Literal[
    "identifier", "date", "free text", "too many levels", "empty", "constant", "linear combination of earlier columns"
]

_PERSON = r"(patient(en)?|pat|pt|subject|subj|participant|person|proband|individual|child|record|study|case|fall)"
_NUMBER = r"(no|nr|nbr|num|number|nummer|code|key)"
PATIENT_ID = re.compile(
    rf"(.* )?(mrn|ssn|usubjid|pid|ptid|eid|(nhs|medical record) {_NUMBER}|{_PERSON} ?(id|uuid|guid|identifier))"
    rf"|id( {_PERSON}| ?{_NUMBER})?|{_PERSON} ?(id |identification )?{_NUMBER}"
    r"|patient|subject|participant|person|proband"
)
ANY_ID = re.compile(r"(.* )?(id|uuid|guid|identifier)( [0-9]+)?|id .*")
COUNTER = re.compile(
    rf"|row ?(names?|id)?|index|idx|unnamed 0|obs|seq|seqn|serial|n|{_PERSON}|(.* |row|seq)?{_NUMBER}|sample|specimen"
)
FEWEST_PATIENTS = 5
MANY_LEVELS = 20
FEWEST_ROWS_PER_LEVEL = 5


def unfit(column: Column, categorical: bool, named: bool) -> Reason | None:
    """Why the column cannot be a predictor, whatever the other columns hold. One that the user named has more room."""
    n_filled = len(column) - int(column.missing.sum())
    if not n_filled:
        return "empty"
    if isinstance(column, Numbers):
        if np.nanmin(column.values) == np.nanmax(column.values):
            return "constant"
        if _is_compact_date(column):
            return "date"
        return "identifier" if _named_as_id(column, n_filled, categorical) else None
    n_levels = len(column.levels)
    if n_levels == 1:
        return "constant"
    if _named_as_id(column, n_filled, categorical or not PATIENT_ID.fullmatch(_words(column.name))):
        return "identifier"
    if column.type == "mixed" or (categorical and n_levels < n_filled):
        return None
    if column.type == "date":
        return "date"
    wordy = np.mean([len(level.split()) for level in column.levels[:1000]]) >= 3
    if n_levels == n_filled or n_levels > max(n_filled / 2, 10):
        return "free text" if wordy else "identifier"
    n_single = int((np.bincount(column.codes + 1)[1:] == 1).sum())
    if wordy and n_single > max(n_levels / 2, 10):
        return "free text"
    # Such as surnames and postcodes, which would end up in the model's terms.
    return "too many levels" if not named and n_levels > max(n_filled / FEWEST_ROWS_PER_LEVEL, MANY_LEVELS) else None


def check_numbers(column: Column) -> None:
    """Refuse a column of numbers with text, or an absurd number, among them."""
    if isinstance(column, Numbers):
        stray = np.abs(column.values) > LARGEST
    else:
        stray = np.array([*(to_number(level) is None for level in column.levels), False])[column.codes]
    if stray.any():
        row = int(stray.argmax())
        detail = (
            f"The column {shown(column.name)} holds measurements, but row {row + 1} has {shown(cell(column, row))}. "
            "Replace it with `recode`, or name the column in `categorical` or leave it out of `predictors`."
        )
        raise Unusable("not_a_number", detail)


def cell(column: Column, row: int) -> float | str | None:
    if isinstance(column, Labels):
        return column.levels[code] if (code := int(column.codes[row])) >= 0 else None
    return None if np.isnan(value := float(column.values[row])) else value


def is_repeated_patient_id(table: Table, name: str) -> bool:
    if not PATIENT_ID.fullmatch(_words(name)):
        return False
    column = table[name]
    return FEWEST_PATIENTS <= _n_distinct(column) < len(column) - column.missing.sum()


def separates_alone(values: Floats, y: Floats, categorical: bool) -> bool:
    """Whether this one predictor tells every row's outcome."""
    if len(y) > 2000 and 0 < y[:1000].sum() < 1000 and not separates_alone(values[:1000], y[:1000], categorical):
        return False
    events, others = values[y == 1], values[y == 0]
    if categorical:
        return not np.isin(events, others).any()
    return bool(events.min() > others.max() or events.max() < others.min())


def _named_as_id(column: Column, n_filled: int, may_be_group: bool) -> bool:
    """Whole numbers or text under an id's name. A vaguer name, or a group's id, must also be nearly unique."""
    words = _words(column.name)
    plain = PATIENT_ID.fullmatch(words) or ANY_ID.fullmatch(words)
    if not (plain or COUNTER.fullmatch(words)):
        return False
    if isinstance(column, Numbers) and np.nanmax(column.values % 1) > 0:
        return False
    return _n_distinct(column) > (2 if plain and not may_be_group else 0.9 * n_filled)


def _is_compact_date(column: Numbers) -> bool:
    """Such as 20240131."""
    if not 19000101 <= column.values[column.missing.argmin()] <= 21001231:
        return False
    values = column.values[~column.missing]
    month, day = values // 100 % 100, values % 100
    return bool(np.isin(month, range(1, 13)).all() and np.isin(day, range(1, 32)).all())


def _n_distinct(column: Column) -> int:
    return len(column.levels) if isinstance(column, Labels) else len(np.unique(column.values[~column.missing]))


def _words(name: str) -> str:
    """`patientID` and `Patient_id` are both `patient id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
