"""Which columns can be predictors, and which look like a patient's id."""

import re

import numpy as np

from service.errors import shown
from service.modeling.spec.model import ExclusionReason
from service.stats.arrays import Floats
from service.tables.column_names import words_of
from service.tables.table import Column, Labels, Numbers, Table

_PERSON = r"(patient(en)?|pat|pt|subject|subj|participant|person|proband|individual|child|record|study|case|fall)"
_NUMBER = r"(no|nr|nbr|num|number|nummer|code|key)"
PATIENT_ID = re.compile(
    rf"(.* )?(mrn|ssn|usubjid|pid|ptid|eid|(nhs|medical record) {_NUMBER}|{_PERSON} ?(id|uuid|guid|identifier))"
    rf"|id( {_PERSON}| ?{_NUMBER})?|{_PERSON} ?(id |identification )?{_NUMBER}"
    r"|patient|subject|participant|person|proband"
)
ANY_ID = re.compile(r"(.* )?(id|uuid|guid|identifier)|id .*")
COUNTER = re.compile(
    rf"|row ?(names?|id)?|index|idx|unnamed|obs|seq|seqn|serial|n|{_PERSON}|(.* |row|seq)?{_NUMBER}|sample|specimen"
)
PERSONAL = re.compile(r"((first|last|given|family|full|patient) ?|sur|fore|^)name$|\b(address|street|phone|e ?mail)\b")
DATE = re.compile(r"date|datum|\b(dob|dt|day|born|birth|admitted|discharged|visit)\b")
PLAINLY_DATE = re.compile(r"\b(date|dob)\b|datum\b")
MEASURE = re.compile(
    r"platelet|plt|\bcounts?\b|cells|copies|load\b|cost|\bcharge|price|income|salary|wage|population|volume"
)
SERIAL_DATES = (20_000, 55_000)
"""A spreadsheet's numbers for the days from 1954 to 2050."""
RECENT_DATES = (34_700, 49_300)
"""From 1995 to 2034. Whole numbers in this span are taken for dates whatever their name."""
TEN_YEARS = 3650
"""Spreadsheets and statistics packages count days from 1900, 1960 or 1970."""
YEARS = (1700, 2100)
LONG = 100_000
FEWEST_COUNTED = 20
FEWEST_PATIENTS = 5
MANY_LEVELS = 20
FEWEST_ROWS_PER_LEVEL = 5


def unfit(column: Column, categorical: bool, named: bool) -> ExclusionReason | None:
    """Why the column cannot be a predictor, whatever the other columns hold. One that the user named has more room."""
    n_filled = len(column) - int(column.missing.sum())
    if not n_filled:
        return "empty"
    if isinstance(column, Numbers):
        if column.range[0] == column.range[1]:
            return "constant"
        if _is_compact_date(column):
            return "date"
        return "identifier" if _named_as_id(column, n_filled, categorical) else None
    n_levels = len(column.levels)
    if n_levels == 1:
        return "constant"
    if _named_as_id(column, n_filled, categorical or not PATIENT_ID.fullmatch(words_of(column.name))):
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
    if named or n_levels <= MANY_LEVELS:
        return None
    # Such as surnames and postcodes, which would end up in the model's terms.
    if n_levels > n_filled / FEWEST_ROWS_PER_LEVEL:
        return "too many levels"
    return "identifier" if PERSONAL.search(words_of(column.name)) else None


def unfit_number(column: Numbers) -> ExclusionReason | None:
    """Whether a column that nobody named holds ids or a spreadsheet's dates, although its name does not say so."""
    words = words_of(column.name)
    if column.range[0] < 0 or MEASURE.search(words):
        return None
    values = column.values[~column.missing] if column.missing.any() else column.values
    if _numbers_the_rows(values, *column.range):
        return "identifier"
    if column.range[1] < TEN_YEARS or np.mean(values % 10 == 0) > 0.5:  # Round numbers are measurements.
        return None
    if _are_days(values, words, *column.range):
        return "date"
    return "identifier" if _are_long_ids(values, *column.range) else None


def _numbers_the_rows(values: Floats, low: float, high: float) -> bool:
    """Every whole number of a span once, in any order. Ages and years may do that too."""
    is_start = low <= 1 or (low > 100 and not YEARS[0] < low < high < YEARS[1])
    is_full = high - low == len(values) - 1 and len(values) >= FEWEST_COUNTED
    return is_start and is_full and bool((np.diff(np.sort(values)) == 1).all())


def _are_days(values: Floats, words: str, low: float, high: float) -> bool:
    if RECENT_DATES[0] <= low and high <= RECENT_DATES[1] and len(np.unique(values)) >= FEWEST_COUNTED:
        return True
    earliest = TEN_YEARS if PLAINLY_DATE.search(words) else SERIAL_DATES[0]
    return earliest <= low and high <= SERIAL_DATES[1] and bool(DATE.search(words))


def _are_long_ids(values: Floats, low: float, high: float) -> bool:
    """Nearly all distinct, and of one length or evenly spread, where large measurements are skewed."""
    if high < LONG or (values % 1).any():
        return False
    is_even = high > 10 * LONG and np.abs(np.quantile(values, [0.25, 0.5, 0.75]) / high - [0.25, 0.5, 0.75]).max() < 0.1
    return bool(LONG <= low > high / 10 or is_even) and len(np.unique(values)) > 0.9 * len(values)


def is_identifying(column: Column) -> bool:
    """Whether its cells may be names, ids, dates or notes, which no refusal quotes."""
    return unfit(column, categorical=False, named=False) in ("identifier", "date", "free text", "too many levels")


def quoted(column: Column, row: int) -> str:
    return "another value" if is_identifying(column) else shown(cell(column, row))


def cell(column: Column, row: int) -> float | str | None:
    if isinstance(column, Labels):
        return column.levels[code] if (code := int(column.codes[row])) >= 0 else None
    return None if np.isnan(value := float(column.values[row])) else value


def is_repeated_patient_id(table: Table, name: str) -> bool:
    if not PATIENT_ID.fullmatch(words_of(name)):
        return False
    column = table[name]
    return FEWEST_PATIENTS <= _n_distinct(column) < len(column) - column.missing.sum()


def _named_as_id(column: Column, n_filled: int, may_be_group: bool) -> bool:
    """Whole numbers or text under an id's name. A vaguer name, or a group's id, must also be nearly unique."""
    words = words_of(column.name)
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
