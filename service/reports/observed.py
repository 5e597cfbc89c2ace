"""The share of events in groups of patients along a curve, to set beside what the model says."""

import numpy as np

from service.modeling.data.cohort import Cohort
from service.reports.grid_view import GridView
from service.settings import SMALLEST_GROUP
from service.stats.arrays import Floats, blocks
from service.stats.fit.likelihood import expit
from service.stats.metrics.disclosure import hidden_groups

MOST_GROUPS = 10
LEAST_RISK = 1e-12
"""Keeps odds finite."""


def observed_shares(view: GridView, cohort: Cohort) -> tuple[Floats, Floats]:
    """Each group's place on the axis and its weighted share of events. No group has fewer than ten patients.

    The groups do not depend on the axis's limits, or moving a limit past one patient would tell their outcome.
    A group's other inputs are not those of the curve, so its odds are multiplied by the model's ratio of the two.
    """
    (axis,), (j,), model = view.axes, view.grid.axes, view.model
    rows = np.flatnonzero(~np.isnan(cohort.measured[j]))
    values, patients = cohort.measured[j][rows], None if cohort.patients is None else cohort.patients[rows]
    if axis.is_discrete:
        groups, n_groups = values.astype(np.intp), len(axis.values)
    else:
        n_patients = len(rows) if patients is None else len(np.unique(patients))
        n_groups = int(np.clip(n_patients // SMALLEST_GROUP, 1, MOST_GROUPS))
        cuts = np.quantile(values, np.arange(1, n_groups) / n_groups) if len(rows) else values
        groups = np.searchsorted(cuts, values)
    weights = np.ones(len(rows)) if cohort.weights is None else cohort.weights[rows]
    totals = np.bincount(groups, weights, n_groups)
    is_shown = ~hidden_groups(groups, n_groups, patients) & (totals > 0)

    def means(column: Floats) -> Floats:
        return np.bincount(groups, weights * column, n_groups)[is_shown] / totals[is_shown]

    places, shares = means(values), means(cohort.y[rows])
    if len(model.design.inputs) > 1:
        on_curve = np.array([own[:1] for own in view.grid.values])
        own, drawn = np.empty((2, len(rows)))
        for part in blocks(len(rows), model.design.width):
            imagined = on_curve.repeat(len(rows[part]), axis=1)
            imagined[j] = values[part]
            with np.errstate(all="ignore"):
                own[part], drawn[part] = model.logits(cohort.values_of(rows[part])), model.logits(imagined)
        shares = _adjusted(shares, means(expit(own)), means(expit(drawn)))
    if axis.is_discrete:
        is_inside = np.isin(places.round(), axis.kept)
        places = axis.kept.searchsorted(places.round()).astype(float)
    else:
        is_inside = (places >= axis.places[0]) & (places <= axis.places[-1])
    is_inside &= ~np.isnan(shares)
    return places[is_inside], shares[is_inside]


def _adjusted(shares: Floats, own: Floats, drawn: Floats) -> Floats:
    """The odds of `shares`, times the odds of the curve's risks, over the odds of the patients' own risks."""
    own, drawn = np.clip([own, drawn], LEAST_RISK, 1 - LEAST_RISK)
    raised = shares * drawn / (1 - drawn) * (1 - own) / own
    return np.asarray(raised / (raised + 1 - shares))
