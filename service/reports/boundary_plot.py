"""Where logistic regression, the discriminant and the linear model each change their label."""

import numpy as np
from matplotlib.figure import Figure

from service.modeling.validate.comparators import Classifier, ClassifierName
from service.reports.canvas import BLUE, GREEN, GREY, ORANGE, legend, plot
from service.reports.grid_view import DOT_MARGIN, GridView
from service.reports.names import event_of
from service.reports.risk_plots import probability_name, set_risk_axis
from service.reports.text import exact_percent
from service.stats.arrays import Floats
from service.stats.fit.likelihood import expit

FARTHEST_CUT = 1e12
# The three often coincide, so each line is thinner than the one beneath it.
LINES: dict[ClassifierName, tuple[str, str, str, float]] = {
    "logistic": ("Logistic regression", BLUE, "-", 3.2),
    "lda": ("Linear discriminant", ORANGE, "--", 2.2),
    "linear": ("Linear model", GREEN, ":", 2.2),
}


def boundary(view: GridView, classifiers: dict[ClassifierName, Classifier]) -> Figure:
    """Over two inputs, a line for each method. Over one, each method's fitted curve against the threshold."""
    title = f"Decision boundaries at a threshold of {exact_percent(view.model.summary.threshold)}"
    figure = (_in_a_plane if len(view.axes) == 2 else _along_a_line)(view, classifiers, title)
    view.label_axes(figure.axes[0])
    view.draw_patients(figure.axes[0])
    legend(figure)
    return figure


def _in_a_plane(view: GridView, classifiers: dict[ClassifierName, Classifier], title: str) -> Figure:
    note = f"Shaded: logistic regression predicts {event_of(view.model)}. {view.note}"
    figure, axes = plot(title, note, "", "", (7.2, 5.4))
    for method, (label, colour, dashes, thickness) in LINES.items():
        # At a threshold of 0 or 1 the cut is infinite.
        margins = _scores(view, classifiers[method]) - np.clip(classifiers[method].cut, -FARTHEST_CUT, FARTHEST_CUT)
        x, y, margins = view.stepped(margins)
        lowest, highest = np.nanmin(margins), np.nanmax(margins)
        if method == "logistic" and highest > 0:
            axes.contourf(x, y, margins, [0, 2 * highest], colors=colour, alpha=0.1)
        if lowest < 0 < highest:
            axes.contour(x, y, margins, [0], colors=colour, linestyles=dashes, linewidths=thickness, zorder=4)
        else:
            label += " (no boundary in view)"
        axes.plot([], [], dashes, color=colour, linewidth=thickness, label=label)
    return figure


def _along_a_line(view: GridView, classifiers: dict[ClassifierName, Classifier], title: str) -> Figure:
    (axis,) = view.axes
    note = f"Each method predicts {event_of(view.model)} where it is above the threshold. {view.note}"
    figure, axes = plot(title, note, "", probability_name(view), (7.2, 4.8))
    for place, (method, (label, colour, dashes, thickness)) in enumerate(LINES.items()):
        scores = _scores(view, classifiers[method])
        heights = scores if method == "linear" else expit(scores)
        if axis.is_discrete:
            axes.plot(axis.places + 0.15 * (place - 1), heights, "osD"[place], color=colour, label=label)
        else:
            axes.plot(axis.places, heights, dashes, color=colour, linewidth=thickness, label=label)
    axes.axhline(view.model.summary.threshold, color=GREY, linewidth=1, label="Threshold")
    set_risk_axis(axes.yaxis, 1, DOT_MARGIN)
    return figure


def _scores(view: GridView, classifier: Classifier) -> Floats:
    """Over the grid, with NaN where the model has no risk. A model with an offset has no classifiers."""
    with np.errstate(all="ignore"):
        scores = view.grid.map(lambda values: classifier.weights @ view.model.centred_terms(values))
    return np.where(np.isnan(view.risks.probability), np.nan, view.shown(scores))
