"""Performance within the levels of a column, or the quartiles of a measurement."""

from collections.abc import Collection

import numpy as np

from service.errors import Unusable, shown
from service.modeling.design.learning import sorted_levels
from service.modeling.spec.notices import Notice
from service.modeling.validate.answers import GroupPerformance
from service.modeling.validate.performance import ValidationSample
from service.modeling.work import Work
from service.settings import SMALLEST_GROUP
from service.stats.arrays import Ints
from service.stats.metrics.disclosure import hidden_groups
from service.tables.table import Column, Labels, Numbers

MOST_GROUPS = 50
MOST_CODES = 10
"""A numeric column with no more distinct values than this is split by value."""
MERGED = "(small groups together)"

SECONDS_PER_GROUP = 3e-3
SECONDS_PER_LOGIT = 5e-7


class Subgroup(GroupPerformance):
    """`level` is null for the rows that have no value."""

    level: str | None


def subgroups_of(
    sample: ValidationSample, columns: list[Column], categorical: Collection[str], threshold: float, work: Work
) -> tuple[dict[str, list[Subgroup]], list[Notice]]:
    """`columns` hold the sample's rows. A group too small to be shown is merged with others, and a notice says so."""
    groups = {column.name: _groups(column, column.name in categorical, sample.patients) for column in columns}
    n_groups = sum(map(len, groups.values()))
    n_logits = len(columns) * (sample.k_fold.logits.size if sample.k_fold else len(sample.y))
    work.reserve(n_groups * SECONDS_PER_GROUP + n_logits * SECONDS_PER_LOGIT, "Ask for fewer `subgroups`.")
    found: dict[str, list[Subgroup]] = {
        name: [{"level": level, **sample.take(rows).performance(threshold)} for level, rows in own]
        for name, own in groups.items()
    }
    return found, [_merging_notice(name) for name, own in groups.items() if own[-1][0] is MERGED]


def numbered_levels(labels: Labels, levels: list[str]) -> Ints:
    """(n,): each row's place in `levels`, or their count where it has no value."""
    place = {level: index for index, level in enumerate(levels)}
    return np.array([*(place[level] for level in labels.levels), len(levels)])[labels.codes]


def _groups(column: Column, is_categorical: bool, patients: Ints | None) -> list[tuple[str | None, Ints]]:
    if isinstance(column, Numbers):
        has_few_values = len(np.unique(column.values[~column.missing])) <= MOST_CODES
        labels = column.as_labels() if is_categorical or has_few_values else _quartiles(column)
        levels = labels.levels
    else:
        labels, levels = column, sorted_levels(column.levels)
    if len(levels) > MOST_GROUPS:
        detail = f"{shown(column.name)} has {len(levels)} values, and `subgroups` takes at most {MOST_GROUPS}."
        raise Unusable("too_many_groups", detail)
    numbers = numbered_levels(labels, levels)
    hidden = hidden_groups(numbers, len(levels) + 1, patients)
    members: list[tuple[str | None, Ints]] = [
        (level, np.flatnonzero(numbers == index)) for index, level in enumerate([*levels, None]) if not hidden[index]
    ]
    members.append((MERGED, np.flatnonzero(hidden[numbers])))
    return [(level, rows) for level, rows in members if len(rows)]


def _quartiles(column: Numbers) -> Labels:
    cuts = np.unique(np.quantile(column.values[~column.missing], [0.25, 0.5, 0.75]))
    ends = [f"{cut:.6g}" for cut in cuts]
    if len(set(ends)) < len(ends):
        ends = list(map(repr, cuts.tolist()))
    levels = [f"≤ {ends[0]}", *map("{} to {}".format, ends, ends[1:]), f"> {ends[-1]}"]
    codes = np.where(column.missing, -1, cuts.searchsorted(column.values)).astype(np.int32)
    return Labels(column.name, codes, levels)


def _merging_notice(name: str) -> Notice:
    detail = (
        f"{shown(name)} has groups of fewer than {SMALLEST_GROUP} patients. They are shown only as {shown(MERGED)}, "
        f"with the next smallest if that is needed to make {SMALLEST_GROUP}."
    )
    return Notice(code="small_groups", column=name, detail=detail)
