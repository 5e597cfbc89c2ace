"""Which rows of a prepared table enter a cohort, with what outcome and weight, and why the others leave."""

from dataclasses import dataclass

import numpy as np

from service.errors import Unusable, listed, shown
from service.modeling.data.copies import later_copies
from service.modeling.data.prepared import PreparedTable, rows_of
from service.modeling.data.screening import quoted
from service.modeling.spec.model import Flow, LeavingReason
from service.modeling.spec.outcome import Outcome
from service.modeling.spec.recipe import LARGEST, DataOptions, FollowUp
from service.settings import Limits
from service.stats.arrays import Bools, Floats, Ints
from service.stats.censoring import chance_uncensored
from service.tables.table import Column, Labels, Numbers

FEWEST_AT_HORIZON = 10
LEAST_CHANCE_UNCENSORED = 0.05
"""Below this, each patient who reached the horizon would stand for more than twenty."""


@dataclass(frozen=True, eq=False)
class Eligibility:
    """The rows that the options admit, whatever their outcome and gaps. `left` has the others, by reason."""

    rows: Ints
    left: dict[LeavingReason, Ints]

    def without(self, reason: LeavingReason, leaving: Bools) -> "Eligibility":
        """`leaving` has one entry for each of `rows`."""
        if not leaving.any():
            return self
        return Eligibility(self.rows[~leaving], self.left | {reason: self.rows[leaving]})


@dataclass(frozen=True, eq=False)
class RowsAtRisk:
    """The rows at the start of follow-up, those lost before the horizon too, and the patients that each stands for."""

    rows: Ints
    weights: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortRows:
    """`rows` says where each row is in `table`, from 0; under `counts` they repeat. The other arrays are as long."""

    table: PreparedTable
    rows: Ints
    y: Floats
    weights: Floats | None
    """Sampling weights times those for censoring, scaled to a mean of 1."""
    patients: Ints | None
    """The patients, numbered from 0."""
    flow: Flow
    followed: RowsAtRisk | None = None
    """Under `follow_up`."""


def eligibility(table: PreparedTable, options: DataOptions) -> Eligibility:
    found = Eligibility(np.arange(table.n_rows), {})
    if options.distinct:
        found = found.without("copy", later_copies(table.source))
    if options.where is not None:
        found = found.without("where", ~table.holds(options.where)[found.rows])
    outside = np.zeros(len(found.rows), bool)
    for name, (low, high) in options.within.items():
        column = table.raw(name) if name in table.source.names else table[name]
        values = _numbers(column, found.rows, "`within`")
        outside |= (values < low) | (values > high)
    found = found.without("within", outside)
    if not len(found.rows):
        raise Unusable("no_rows", "No row is left by `where` and `within`. Check their values against the dataset's.")
    return found


def observed(table: PreparedTable, rows: Ints, outcome: Outcome) -> Floats:
    """Of these rows: 1 for the event, 0 for the other value, and NaN if unknown. A competing event is infinite."""
    column = table.labels(outcome.column)
    status = outcome.code_column(column if len(rows) == len(column) else column.take(rows))
    if outcome.follow_up:
        status[np.isnan(_times(table, rows, outcome.follow_up))] = np.nan
    elif np.isinf(status).any():
        row = int(rows[np.isinf(status).argmax()])
        detail = (
            f"The outcome {shown(outcome.column)} is {quoted(column, row)} in row {row + 1}, "
            f"but the model's two values are {listed(outcome.labels)}. Replace it with `recode`."
        )
        raise Unusable("unknown_outcome", detail)
    return status


def enrol(
    table: PreparedTable,
    eligible: Eligibility,
    outcome: Outcome,
    incomplete: Bools,
    options: DataOptions,
    limits: Limits | None = None,
) -> CohortRows:
    """The eligible rows that have an outcome and are not `incomplete`, which marks rows of the whole table."""
    n_patients = _counts(table, eligible.rows, options.counts, limits)
    if n_patients is not None:
        eligible = Eligibility(eligible.rows[n_patients[eligible.rows] > 0], eligible.left)
    status = np.full(table.n_rows, np.nan)
    status[eligible.rows] = observed(table, eligible.rows, outcome)
    eligible = eligible.without("unknown_outcome", np.isnan(status[eligible.rows]))
    eligible = eligible.without("missing", incomplete[eligible.rows])

    weights = followed = None
    if options.weights is not None:
        weights = _amounts(table[options.weights], eligible.rows, "`weights`")
        eligible, weights = eligible.without("zero_weight", weights == 0), weights[weights > 0]
    if outcome.follow_up:
        rows = eligible.rows
        weights = np.ones(len(rows)) if weights is None else weights
        at_risk = weights if n_patients is None else weights * n_patients[rows]
        followed, time = RowsAtRisk(rows, at_risk), _times(table, rows, outcome.follow_up)
        weights = weights * _censoring_weights(time, status[rows] == 0, at_risk, outcome.follow_up)
        status[rows] = (status[rows] == 1) & (time <= outcome.follow_up.horizon)
        eligible, weights = eligible.without("censored", weights == 0), weights[weights > 0]

    rows, left_out = eligible.rows, {reason: len(own) for reason, own in eligible.left.items()}
    if n_patients is not None:
        left_out = {reason: int(n_patients[own].sum()) for reason, own in eligible.left.items()}
        weights = None if weights is None else weights.repeat(n_patients[rows])
        rows = rows.repeat(n_patients[rows])
    return CohortRows(
        table=table,
        rows=rows,
        y=status[rows],
        weights=weights / weights.mean() if weights is not None and len(rows) else None,
        patients=None if options.patient_id is None else patient_numbers(table[options.patient_id], rows),
        flow=Flow(n_file=len(rows) + sum(left_out.values()), left_out=left_out),
        followed=followed,
    )


def patient_numbers(column: Column, rows: Ints) -> Ints:
    """Number the patients from 0."""
    missing = column.missing[rows]
    if missing.any():
        detail = f"The patient id {shown(column.name)} is missing in row {rows[missing.argmax()] + 1}. Fill it in."
        raise Unusable("missing_patient_id", detail)
    return np.unique((column.values if isinstance(column, Numbers) else column.codes)[rows], return_inverse=True)[1]


def _counts(table: PreparedTable, rows: Ints, name: str | None, limits: Limits | None) -> Ints | None:
    """For every row of the table. One that is not eligible may hold anything, and then counts as nobody."""
    if name is None:
        return None
    column = table[name]
    counts = _amounts(column, rows, "`counts`")
    if (broken := counts % 1 > 0).any():
        detail = f"`counts` needs whole numbers, but row {rows[broken.argmax()] + 1} has none. Are they `weights`?"
        raise Unusable("bad_counts", detail)
    if limits and counts.sum() > limits.max_rows:
        detail = f"The `counts` add up to {counts.sum():,.0f} patients; the limit is {limits.max_rows:,}."
        raise Unusable("too_many_rows", detail)
    every = np.zeros(table.n_rows) if isinstance(column, Labels) else np.nan_to_num(column.values).clip(0, 2**40)
    every[rows] = counts
    return every.astype(np.intp)


def _censoring_weights(time: Floats, censored: Bools, weights: Floats, follow_up: FollowUp) -> Floats:
    """1 / G(min(T, h)−) for a row whose status at the horizon h is known, and 0 for one that was lost before."""
    horizon = follow_up.horizon
    lost = censored & (time < horizon)
    if not lost.any():
        return np.ones(len(time))
    chances = chance_uncensored(time, censored, weights, np.append(np.minimum(time, horizon), horizon))
    n_reached = np.count_nonzero(time >= horizon)
    if n_reached < FEWEST_AT_HORIZON or chances[-1] < LEAST_CHANCE_UNCENSORED:
        detail = (
            f"Only {n_reached} of {len(time)} rows were followed to the horizon of {horizon:g}, while {lost.sum()} "
            f"were censored before it. Choose an earlier `horizon`, in the unit of {shown(follow_up.time)}."
        )
        raise Unusable("horizon_not_reached", detail)
    return np.where(lost, 0, 1 / chances[:-1])


def _times(table: PreparedTable, rows: Ints, follow_up: FollowUp) -> Floats:
    time = _numbers(table[follow_up.time], rows, "`follow_up.time`")
    if (time < 0).any():
        detail = (
            f"The time {shown(follow_up.time)} is negative in row {rows[(time < 0).argmax()] + 1}. "
            "If that means missing, `recode` it to null."
        )
        raise Unusable("negative_time", detail)
    return time


def _amounts(column: Column, rows: Ints, role: str) -> Floats:
    values = _numbers(column, rows, role)
    if (unusable := ~((values >= 0) & (values <= LARGEST))).any():
        detail = (
            f"{role} needs a number from 0 up in every row, but {shown(column.name)} has none in row "
            f"{rows[unusable.argmax()] + 1}. Fill it in, or leave the row out with `where`."
        )
        raise Unusable("bad_weights", detail)
    return values


def _numbers(column: Column, rows: Ints, role: str) -> Floats:
    taken = rows_of(column, rows)
    if isinstance(taken, Labels):
        hint = "Count the days with `derive` and days(from, to)" if taken.type == "date" else "Replace it with `recode`"
        raise Unusable("not_numeric", f"{role} needs numbers, but {shown(column.name)} holds text. {hint}.")
    return taken.values
