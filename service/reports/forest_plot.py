"""A forest plot as a picture."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from service.reports.canvas import BLUE, GREY, INK, ORANGE, plot
from service.reports.forests import Forest, ForestRow
from service.reports.text import n_lines, wrapped

LABEL_LETTERS = 38
LINE_INCHES, GAP_INCHES = 0.145, 0.11


def forest_plot(forest: Forest) -> Figure:
    """Each row is as high as its label needs."""
    labels = [wrapped(row.label, LABEL_LETTERS) for row in forest.rows]
    heights = GAP_INCHES + LINE_INCHES * np.array([n_lines(label) for label in labels])
    places, total = heights.cumsum() - heights / 2, float(heights.sum())
    axis_name = forest.scale.name + " (log scale)" * forest.scale.is_log
    figure, axes = plot(forest.title, forest.note, axis_name, "", (7.2, 0.9 + max(total, 0.75)))
    if forest.scale.reference is not None:
        axes.axvline(forest.scale.reference, color=GREY, linewidth=1)
    for row, place in zip(forest.rows, places, strict=True):
        _draw_row(axes, forest, row, place)
    axes.set_xticks(list(forest.ticks), forest.ticks.values())
    axes.set(xlim=forest.span, ylim=(total + GAP_INCHES / 2, -GAP_INCHES / 2))
    axes.set_yticks(places, labels, color=INK, size=8.5)
    axes.grid(axis="y", visible=False)
    figures = axes.secondary_yaxis("right")
    figures.set_yticks(places, ("  ".join(forest.figures(row)).strip() for row in forest.rows), color=INK, size=8.5)
    for part, side in ((axes, "left"), (figures, "right")):
        part.tick_params(axis="y", length=0)
        part.spines[side].set_visible(False)
    return figure


def _draw_row(axes: Axes, forest: Forest, row: ForestRow, place: float) -> None:
    colour = BLUE if row.kind == "single" else ORANGE
    if row.limits:
        ends = [forest.clipped(end) for end in row.limits]
        axes.plot(ends, [place, place], color=colour, linewidth=1.6 if row.kind == "single" else 2.6)
        for end, limit, arrow in zip(ends, row.limits, "<>", strict=True):
            if end != limit:
                axes.plot(end, place, arrow, color=colour, ms=6)
    if row.estimate is not None:
        drawn = forest.clipped(row.estimate)
        marker = ("s" if row.kind == "single" else "D") if drawn == row.estimate else "<>"[row.estimate > drawn]
        axes.plot(drawn, place, marker, color=colour, ms=6 if row.kind == "single" else 8)
