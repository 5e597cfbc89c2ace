"""Where logistic regression, the discriminant and the linear model each change their label."""

import numpy as np
from matplotlib.figure import Figure

from service.modeling.validate.comparators import Classifier, ClassifierName
from service.reports.canvas import BLUE, GREEN, GREY, ORANGE, legend, plot
from service.reports.risk_plots import risk_axis
from service.reports.scene import Scene, stepped
from service.reports.text import event_of, percent
from service.stats.fit.likelihood import expit

# The three often coincide, so each line is thinner than the one beneath it.
LINES: dict[ClassifierName, tuple[str, str, str, float]] = {
    "logistic": ("Logistic regression", BLUE, "-", 3.2),
    "lda": ("Linear discriminant", ORANGE, "--", 2.2),
    "linear": ("Linear model", GREEN, ":", 2.2),
}


def boundary(scene: Scene, classifiers: dict[ClassifierName, Classifier]) -> Figure:
    figure = (_in_a_plane if len(scene.ticks) == 2 else _along_a_line)(scene, classifiers)
    scene.frame(figure.axes[0])
    scene.scatter(figure.axes[0])
    legend(figure)
    return figure


def _in_a_plane(scene: Scene, classifiers: dict[ClassifierName, Classifier]) -> Figure:
    title = f"Decision boundaries at a threshold of {percent(scene.model.summary.threshold)}"
    note = f"Shaded: logistic regression predicts {event_of(scene.model)}. {scene.note}"
    figure, axes = plot(title, note, "", "", (7.2, 5.4))
    for method, (label, colour, dashes, thickness) in LINES.items():
        x, y, margin = stepped(scene, np.nan_to_num(scene.grid.map(classifiers[method].margin), posinf=1, neginf=-1))
        if method == "logistic" and margin.max() > 0:
            axes.contourf(x, y, margin, [0, 2 * margin.max()], colors=colour, alpha=0.1)
        if margin.min() < 0 < margin.max():
            axes.contour(x, y, margin, [0], colors=colour, linestyles=dashes, linewidths=thickness, zorder=4)
        else:
            label += " (no boundary in view)"
        axes.plot([], [], dashes, color=colour, linewidth=thickness, label=label)
    return figure


def _along_a_line(scene: Scene, classifiers: dict[ClassifierName, Classifier]) -> Figure:
    threshold, (x,), (discrete,) = scene.model.summary.threshold, scene.ticks, scene.discrete
    title = f"Decision boundaries at a threshold of {percent(threshold)}"
    note = f"Each method predicts {event_of(scene.model)} where it is above the threshold."
    figure, axes = plot(title, note, "", f"Estimated probability of {event_of(scene.model)}", (7.2, 4.8))
    for place, (method, (label, colour, dashes, thickness)) in enumerate(LINES.items()):
        scores = classifiers[method].weights @ scene.model.centred_terms(x[None])
        heights = scores if method == "linear" else expit(scores)
        if discrete:
            axes.plot(x + 0.15 * (place - 1), heights, "osD"[place], color=colour, label=label)
        else:
            axes.plot(x, heights, dashes, color=colour, linewidth=thickness, label=label)
    axes.axhline(threshold, color=GREY, linewidth=1, label="Threshold")
    risk_axis(axes, 1, 0.09)
    return figure
