"""Who the patients are: a paper's Table 1, in all and by outcome. Rows are counted as they are, without weights."""

from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from service.modeling.data.cohort import Cohort
from service.modeling.design.design import Design
from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.validate.external import Tested
from service.stats.arrays import Bools, Floats, Ints
from service.stats.metrics.disclosure import hidden_groups, is_large_enough

QUARTILES = np.array([0.25, 0.5, 0.75])


class InputSummary(TypedDict):
    """One input in one group of patients. It has `quartiles` or else `counts`, which follow its `levels`.
    A date has neither.

    A figure is null where it would describe fewer than ten patients, or let such a figure be worked out.
    """

    n_missing: int | None
    quartiles: tuple[float, float, float] | None
    counts: list[int | None] | None


class Characteristic(TypedDict):
    """`levels` is null for a measurement. An input that takes only 0 and 1 has those as its levels."""

    column: str
    levels: list[str] | None
    all: InputSummary
    events: InputSummary
    others: InputSummary


Stratum = Literal["all", "events", "others"]


def characteristics_of(design: Design, rows: Cohort | Tested) -> list[Characteristic]:
    """For each input of the design that `rows` were coded by, as it was measured: before any gap was filled."""
    pairs, is_event = zip(design.inputs, rows.measured, strict=True), rows.y == 1
    return [_characteristic(one, values, is_event, rows.patients) for one, values in pairs]


def _characteristic(one: Input, values: Floats, is_event: Bools, patients: Ints | None) -> Characteristic:
    levels = one.levels if isinstance(one, Categorical) else ["0", "1"] if one.binary else None
    is_missing = np.isnan(values)
    # A measurement is counted as if it had one level. The gaps come last.
    n_groups = len(levels) + 1 if levels else 2
    groups = (np.where(is_missing, n_groups - 1, values) if levels else is_missing).astype(np.intp)
    others, events = np.bincount(2 * groups + is_event, minlength=2 * n_groups).reshape(n_groups, 2).T
    hidden_by_outcome = hidden_groups(groups, n_groups, patients, is_event)
    # How many measurements are missing says nothing about any patient.
    hidden_in_all = hidden_groups(groups, n_groups, patients) if levels else np.zeros(n_groups, bool)

    counts: dict[Stratum, list[int | None]] = {
        "all": _shown(events + others, hidden_in_all),
        "events": _shown(events, hidden_by_outcome | hidden_in_all),
        "others": _shown(others, hidden_by_outcome | hidden_in_all),
    }
    is_measurement = isinstance(one, Numeric) and not (one.binary or one.date)
    quartiles = _quartiles(values, ~is_missing, is_event, patients) if is_measurement else {}

    def summary(stratum: Stratum) -> InputSummary:
        *of_levels, n_missing = counts[stratum]
        return {"n_missing": n_missing, "quartiles": quartiles.get(stratum), "counts": of_levels if levels else None}

    return {
        "column": one.name,
        "levels": levels,
        "all": summary("all"),
        "events": summary("events"),
        "others": summary("others"),
    }


def _shown(counts: Ints, hidden: Bools) -> list[int | None]:
    return [None if is_hidden else count for count, is_hidden in zip(counts.tolist(), hidden.tolist(), strict=True)]


def _quartiles(
    values: Floats, present: Bools, is_event: Bools, patients: Ints | None
) -> dict[Stratum, tuple[float, float, float]]:
    """As R's `quantile`, in the strata that are large enough. The two outcomes are shown together or not at all."""

    def is_large(rows: Bools) -> bool:
        return is_large_enough(int(np.count_nonzero(rows)), None if patients is None else patients[rows])

    strata: dict[Stratum, Bools] = {"events": present & is_event, "others": present & ~is_event}
    if not all(map(is_large, strata.values())):
        strata = {}
    if is_large(present):
        strata["all"] = present
    found = {}
    for stratum, rows in strata.items():
        ordered = np.sort(values.compress(rows))  # Several times faster than `np.quantile` on many rows.
        places = QUARTILES * (len(ordered) - 1)
        below, above = ordered[np.floor(places).astype(np.intp)], ordered[np.ceil(places).astype(np.intp)]
        lower, median, upper = (below + places % 1 * (above - below)).tolist()
        found[stratum] = lower, median, upper
    return found
