"""The report's small plots of the probability by each input. They show no patient, and each fits a phone."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from service.errors import Unusable
from service.modeling.design.inputs import Categorical, Input, Numeric
from service.modeling.explore.surfaces import Slice
from service.modeling.spec.model import Model
from service.reports.factors import factors_of
from service.reports.grid_view import GridView
from service.reports.risk_plots import draw_risks, highest_risk, set_risk_axis
from service.reports.round_values import rounded
from service.reports.text import n_lines, width, wrapped

MOST_PANELS = 12
MOST_LEVELS = 12
INCHES = (3.0, 1.9)
LETTERS = 30
"""How many fit along a panel's axis."""
SIDEWAYS_LETTERS = 16
TAIL_SHARE = 0.15
TAIL_REACH = 0.4
"""A thin tail is drawn for this share of the distance between the outer deciles: to 2.3 SD, if it is normal."""


@dataclass(frozen=True, eq=False)
class Panel:
    name: str
    figure: Figure


@dataclass(frozen=True, eq=False)
class RiskPanels:
    """`n_possible` counts the inputs that might have had one."""

    panels: list[Panel]
    n_possible: int


def risk_panels(model: Model) -> RiskPanels:
    """The lower half of the panels share one risk axis. The others reach as high as they need."""
    factors, views = factors_of(model), list[GridView]()
    for factor in factors:
        view = GridView(factor.model, _usual_slice(factor.variable))
        with suppress(Unusable):  # No range, no typical values of the others, or nothing calculable.
            if len(views) < MOST_PANELS and _fits(view) and view.risks:
                views.append(view)
    tops = [highest_risk(view) for view in views]
    panels = [
        Panel(view.axes[0].name, _panel(view, max(top, float(np.median(tops)))))
        for view, top in zip(views, tops, strict=True)
    ]
    return RiskPanels(panels, len(factors))


def _fits(view: GridView) -> bool:
    return not isinstance(view.axes[0].variable, Categorical) or 1 < len(view.axes[0].kept) <= MOST_LEVELS


def _usual_slice(variable: Input) -> Slice:
    """Over the values that most patients have. The ends are rounded, as each may be one patient's value."""
    if not (isinstance(variable, Numeric) and variable.range) or variable.binary:
        return Slice(x=variable.name, resolution=61)
    (low, high), cuts, shares = variable.range, variable.cuts, variable.shares
    if len(cuts) > 2:
        reach = TAIL_REACH * (cuts[-1] - cuts[0])
        low = max(low, cuts[0] - reach) if shares[0] < TAIL_SHARE else low
        high = min(high, cuts[-1] + reach) if shares[-1] < TAIL_SHARE else high
    return Slice(x=variable.name, x_min=rounded(variable, low), x_max=rounded(variable, high), resolution=61)


def _panel(view: GridView, highest: float) -> Figure:
    """Its margins are fixed, which is far quicker than laying it out. Levels with long names lie sideways."""
    (axis,), (across, up) = view.axes, INCHES
    names = axis.level_names
    sideways = len(names) * (max(map(width, names), default=0) + 1) > LETTERS
    left, right = (1.3, 0.2) if sideways else (0.55, 0.2)
    if sideways:
        names = [wrapped(name, SIDEWAYS_LETTERS) for name in names]
        up = max(up, 0.4 + len(names) * (0.06 + 0.15 * max(map(n_lines, names))))
    figure = Figure((across, up))
    axes = figure.add_axes((left / across, 0.3 / up, 1 - (left + right) / across, 1 - 0.4 / up))
    draw_risks(axes, view, sideways)
    set_risk_axis(axes.xaxis if sideways else axes.yaxis, highest, 0.03)
    if sideways:
        axes.set_xticks(axes.get_xticks()[[0, -1]])
        axes.set_yticks(axis.places, names)
        axes.set_ylim(len(names) - 0.5, -0.5)
    else:
        axis.label(axes.xaxis, LETTERS)
    return figure
