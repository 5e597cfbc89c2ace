"""The probability over one input, and over two."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from service.reports.canvas import BLUE, GREEN, INK, ORANGE, Y_LETTERS, as_percent, legend, plot
from service.reports.grid_view import DOT_MARGIN, GridView
from service.reports.names import event_of, label_of
from service.reports.observed import LEAST_RISK, observed_shares
from service.reports.text import exact_percent, percent, wrapped
from service.stats.arrays import Floats

# It darkens steadily, so it reads in grey too, and stays light enough for the patients to show.
RISK = LinearSegmentedColormap.from_list("risk", ["#fffbe6", "#d5ecc2", "#8fd0c4", "#4aa8cc", "#3274b5"])
MOST_FIGURES = 60
BAND_HEADROOM = 1.5
"""A band may raise the risk axis to this many times the curve's highest point. Above that it is cut off."""


def curve(view: GridView, truth: Floats | None) -> Figure:
    """`truth` is the probability that a simulated dataset was drawn from."""
    (axis,), model = view.axes, view.model
    title = f"Probability of {event_of(model)}, by {label_of(model, axis.variable.name)}"
    figure, axes = plot(title, view.note, "", probability_name(view))
    draw_risks(axes, view)
    highest = highest_risk(view)
    if truth is not None:
        axes.plot(axis.places, truth, "D" if axis.is_discrete else "--", color=GREEN, label="True curve", zorder=4)
        highest = max(highest, truth.max())
    if view.cohort is not None:
        places, shares = observed_shares(view, view.cohort)
        qualities = {", weighted": view.cohort.weights is not None, ", adjusted": len(model.design.inputs) > 1}
        label = "Observed share" + "".join(word for word, applies in qualities.items() if applies)
        if len(shares):
            beside = places + 0.15 * axis.is_discrete
            axes.plot(beside, shares, "s", color=ORANGE, mec="white", ms=7, label=label, zorder=5)
        highest = max(highest, shares.max(initial=0))
    view.label_axes(axes)
    view.draw_patients(axes)
    set_risk_axis(axes.yaxis, highest, DOT_MARGIN if view.dots and view.cohort else 0.02)
    legend(figure)
    return figure


def surface(view: GridView) -> Figure:
    """Filled contours of the probability, with the threshold as a line."""
    probability, threshold = view.risks.probability, view.model.summary.threshold
    is_discrete = [axis.is_discrete for axis in view.axes]
    figure, axes = plot(f"Probability of {event_of(view.model)}", view.note, "", "", (7.2, 5.2))
    x, y, heights = view.stepped(probability)
    lowest, highest = np.nanmin(heights), np.nanmax(heights)
    levels = np.unique(np.clip(MaxNLocator(10, steps=[1, 2, 5]).tick_values(0, max(highest, 1e-6)), 0, 1))
    filled = axes.contourf(x, y, heights.clip(LEAST_RISK, 1 - LEAST_RISK), levels, cmap=RISK)
    filled.set_rasterized(any(is_discrete))
    bar = figure.colorbar(filled, label=probability_name(view), pad=0.03)
    as_percent(bar.ax.yaxis)
    view.label_axes(axes)
    axes.grid(visible=False)
    view.draw_patients(axes)
    if lowest < threshold < highest:
        axes.contour(x, y, heights, [threshold], colors=ORANGE, linewidths=2.2)
        axes.plot([], [], color=ORANGE, label=f"Threshold {exact_percent(threshold)}")
        bar.ax.axhline(threshold, color=ORANGE)
    if all(is_discrete) and probability.size <= MOST_FIGURES:
        plate = {"boxstyle": "round", "facecolor": "white", "edgecolor": INK, "linewidth": 0.4}
        for across, up in np.argwhere(~np.isnan(probability)):
            text = percent(probability[across, up])
            axes.text(across, up, text, ha="center", va="center", size=9, bbox=plate, zorder=5)
    legend(figure, 3)
    return figure


def draw_risks(axes: Axes, view: GridView, sideways: bool = False) -> None:
    """The curve with its band, or a point with a bar for each level. Only levels can lie `sideways`."""
    (axis,), risks = view.axes, view.risks
    points = (risks.probability, axis.places) if sideways else (axis.places, risks.probability)
    axes.plot(*points, "o" if axis.is_discrete else "-", color=BLUE, label="Model", zorder=4)
    if risks.band and axis.is_discrete:
        bars = axes.hlines if sideways else axes.vlines
        bars(axis.places, *risks.band, color=BLUE, linewidth=1.5, label="95% interval", zorder=4)
    elif risks.band:
        axes.fill_between(axis.places, *risks.band, color=BLUE, alpha=0.15, linewidth=0, label="95% band")


def highest_risk(view: GridView) -> float:
    """How far the risk axis of a curve must reach."""
    highest, band = float(np.nanmax(view.risks.probability)), view.risks.band
    if band is None:
        return highest
    return min(float(np.nanmax(band[1])), 1 if view.axes[0].is_discrete else BAND_HEADROOM * highest)


def set_risk_axis(axis: Axis, highest: float, margin: float) -> None:
    """From 0 to a round share above `highest`, with a `margin` that is a share of that."""
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5]).tick_values(0, min(max(highest, 1e-6), 1)))
    axis.set_ticks(ticks)
    axis.axes.set(**{"xlim" if axis is axis.axes.xaxis else "ylim": (-margin * ticks[-1], (1 + margin) * ticks[-1])})
    as_percent(axis)


def probability_name(view: GridView) -> str:
    """For the risk axis. Where the event's name is long, the title gives it."""
    name = f"Probability of {event_of(view.model)}"
    return name if wrapped(name, Y_LETTERS) == name else "Probability"
