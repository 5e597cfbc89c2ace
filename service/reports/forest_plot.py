"""The forest plot of odds ratios."""

from math import log

import numpy as np
from matplotlib.figure import Figure

from service.modeling.fit.inference import odds_ratio
from service.modeling.spec.model import Model
from service.reports.canvas import BLUE, GREY, INK, plot, wrapped
from service.reports.contrasts import Contrast, contrasts
from service.reports.text import event_of, ratio
from service.reports.text import figure as number

MOST_ROWS = 30
LABEL_LETTERS = 38
WIDEST = log(1e4)
# Ticks by the span of the axis, in log-odds.
TICKS = {
    0.35: np.arange(0.7, 1.45, 0.1),
    1.5: np.array([0.25, 0.5, 0.7, 1, 1.4, 2, 3, 4]),
    4.5: np.outer([0.01, 0.1, 1, 10], [1, 2, 5]).ravel(),
    6.5: np.outer([0.001, 0.01, 0.1, 1, 10, 100], [1, 3]).ravel(),
    10.0: 10.0 ** np.arange(-4, 5),
    np.inf: 100.0 ** np.arange(-2, 3),
}


def forest(model: Model) -> Figure:
    every = contrasts(model)
    strongest = sorted(range(len(every)), key=lambda k: -every[k].strength)[:MOST_ROWS]
    rows, has_limits = [every[k] for k in sorted(strongest)], model.spread is not None
    note = f"Above 1, {event_of(model)} is more likely."
    note += " Each is adjusted for the others." * (len(model.design.inputs) > 1)
    note += " Bars are 95% intervals." if has_limits else " This equation carries no intervals."
    note += f" These are the {len(rows)} strongest of {len(every)}." * (len(rows) < len(every))
    labels = [wrapped(row.label, LABEL_LETTERS) for row in rows]
    height = 0.9 + (0.11 + 0.14 * max(map(len, labels))) * max(len(rows), 3)
    figure, axes = plot("Odds ratios", note, "Odds ratio (log scale)", "", (7.2, height))

    spans = np.array([(row.estimate, *(row.limits or [row.estimate] * 2)) for row in rows])
    (middle, low, high), places = spans.clip(-WIDEST, WIDEST).T, np.arange(len(rows))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(places, low, high, color=BLUE, linewidth=1.6)
    inside = np.abs(spans[:, 0]) <= WIDEST
    axes.plot(middle[inside], places[inside], "s", color=BLUE, ms=6)
    for ends, cut, marker in ((low, spans[:, 1] < -WIDEST, "<"), (high, spans[:, 2] > WIDEST, ">")):
        axes.plot(ends[cut], places[cut], marker, color=BLUE, ms=6)
    left, right = min(low.min(), -0.11), max(high.max(), 0.1)
    ticks = next(ticks for most, ticks in TICKS.items() if right - left < most)
    axes.set_xticks(np.log(ticks), map(number, ticks))
    axes.set(xlim=(left - 0.06 * (right - left), right + 0.06 * (right - left)), ylim=(len(rows) - 0.4, -0.6))
    axes.set_yticks(places, map("\n".join, labels), color=INK, size=8.5)
    axes.grid(axis="y", visible=False)
    figures = axes.secondary_yaxis("right")
    figures.set_yticks(places, map(_figures, rows), color=INK, size=8.5)
    for part, side in ((axes, "left"), (figures, "right")):
        part.tick_params(axis="y", length=0)
        part.spines[side].set_visible(False)
    return figure


def _figures(row: Contrast) -> str:
    estimate, *limits = (
        ratio(odds_ratio(value) if value < 700 else np.inf) for value in (row.estimate, *(row.limits or ()))
    )
    return f"{estimate}  ({' to '.join(limits)})" if limits else estimate
