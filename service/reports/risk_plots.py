"""The probability over one predictor, over two, and over each in turn."""

from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from service.errors import Unusable
from service.modeling.data.cohort import Cohort
from service.modeling.design.inputs import Input, Numeric
from service.modeling.explore.surfaces import ProbabilitySurface, Slice, leading_predictors, probability_surface
from service.modeling.spec.model import Model
from service.reports.canvas import BLUE, GREEN, INK, ORANGE, as_percent, legend, plot, sheet
from service.reports.contrasts import rounded
from service.reports.scene import Scene, is_crowded, label_axis, level_names, scene_of, stepped
from service.reports.text import event_of, percent, short
from service.stats.arrays import Floats, blocks
from service.stats.fit.likelihood import expit
from service.stats.metrics.disclosure import SMALLEST_GROUP

# It darkens steadily, so it reads in grey too, and stays light enough for the patients to show.
RISK = LinearSegmentedColormap.from_list("risk", ["#fffbe6", "#d5ecc2", "#8fd0c4", "#4aa8cc", "#3274b5"])
MOST_PANELS = 12
MOST_FIGURES = 60


def curve(scene: Scene, surface: ProbabilitySurface, truth: Floats | None) -> Figure:
    """`truth` is the probability that a simulated dataset was drawn from."""
    (x,), (discrete,), event = scene.ticks, scene.discrete, event_of(scene.model)
    title = f"Probability of {event} by {short(surface['x_name'])}"
    figure, axes = plot(title, scene.note, "", f"Probability of {event}")
    highest = _fitted(axes, scene, surface)
    if truth is not None:
        axes.plot(x, truth, "D" if discrete else "--", color=GREEN, label="True curve", zorder=4)
        highest = max(highest, truth.max())
    if scene.cohort is not None:
        places, shares = _observed(scene, scene.cohort, np.array(surface["probability"]))
        label = "Observed share" + (", adjusted" if surface["at"] else "")
        if len(shares):
            axes.plot(places + 0.15 * discrete, shares, "s", color=ORANGE, mec="white", ms=7, label=label, zorder=5)
        highest = max(highest, shares.max(initial=0))
    scene.frame(axes)
    scene.scatter(axes)
    risk_axis(axes, highest, 0.09 if scene.dots and scene.cohort else 0.02)
    legend(figure)
    return figure


def surface(scene: Scene, found: ProbabilitySurface) -> Figure:
    model, probability = scene.model, np.array(found["probability"])
    figure, axes = plot(f"Probability of {event_of(model)}", scene.note, "", "", (7.2, 5.2))
    x, y, heights = stepped(scene, probability)
    levels = np.clip(MaxNLocator(10, steps=[1, 2, 5]).tick_values(0, max(heights.max(), 1e-6)), 0, 1)
    levels, threshold = np.unique(levels), model.summary.threshold
    filled = axes.contourf(x, y, heights.clip(1e-12, 1 - 1e-12), levels, cmap=RISK)
    filled.set_rasterized(any(scene.discrete))
    bar = figure.colorbar(filled, label=f"Probability of {event_of(model)}", pad=0.03)
    as_percent(bar.ax.yaxis)
    scene.frame(axes)
    axes.grid(visible=False)
    scene.scatter(axes)
    if heights.min() < threshold < heights.max():
        axes.contour(x, y, heights, [threshold], colors=ORANGE, linewidths=2.2)
        axes.plot([], [], color=ORANGE, label=f"Threshold {percent(threshold)}")
        bar.ax.axhline(threshold, color=ORANGE)
    if all(scene.discrete) and probability.size <= MOST_FIGURES:
        plate = {"boxstyle": "round", "facecolor": "white", "edgecolor": INK, "linewidth": 0.4}
        for (across, up), value in np.ndenumerate(probability):
            axes.text(across, up, percent(value), ha="center", va="center", size=9, bbox=plate, zorder=5)
    legend(figure, 3)
    return figure


def effects(model: Model) -> Figure | None:
    """A small curve for each predictor that can have one. It shows no patient."""
    scenes = []
    narrow = [name for name in leading_predictors(model) if len(model.design.blocks[name].columns) < MOST_PANELS]
    for name in narrow[:MOST_PANELS]:
        with suppress(Unusable):
            scenes.append(scene_of(model, _rounded_slice(model.design.inputs[model.design.input_names.index(name)])))
    if not scenes:
        return None
    n_columns = 2 if len(scenes) == 4 else min(len(scenes), 3)
    n_rows, n_predictors = -(-len(scenes) // n_columns), len(model.design.inputs)
    held = "their typical values" if model.design.inputs[0].shares else "mid-range, or their reference levels"
    sentences = {
        f"The others are held at {held}.": n_predictors > 1,
        "Bands and bars are 95% intervals.": model.spread is not None,
        f"{len(scenes)} of {n_predictors} predictors are shown.": len(scenes) < n_predictors,
    }
    note = " ".join(sentence for sentence, applies in sentences.items() if applies)
    letters = 72 // n_columns
    each = 2.25 if any(is_crowded(level_names(s.predictors[0], s.ticks[0], letters), letters) for s in scenes) else 1.75
    figure = sheet(f"Probability of {event_of(model)} by each predictor", note, (7.2, 0.7 + each * n_rows))
    panels, highest = [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(len(scenes))], 0.0
    for axes, scene in zip(panels, scenes, strict=True):
        highest = max(highest, _fitted(axes, scene, probability_surface(model, scene.query)))
        label_axis(axes.xaxis, scene.predictors[0], scene.ticks[0], letters)
    for k, axes in enumerate(panels):
        risk_axis(axes, highest, 0.02)
        axes.tick_params(labelleft=k % n_columns == 0)
        axes.set_ylabel("" if k % n_columns else "Probability")
    return figure


def risk_axis(axes: Axes, highest: float, margin: float) -> None:
    """From 0 to 100%, or less far where the event is rare."""
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5]).tick_values(0, 1 if highest > 0.5 else max(highest, 1e-6)))
    axes.set(yticks=ticks, ylim=(-margin * ticks[-1], (1 + margin) * ticks[-1]))
    as_percent(axes.yaxis)


def _rounded_slice(predictor: Input) -> Slice:
    """The ends of the training range are each one patient's value, which a drawing would keep."""
    if isinstance(predictor, Numeric) and predictor.range and not predictor.binary:
        low, high = (rounded(predictor, end) for end in predictor.range)
        return Slice(x=predictor.name, x_min=low, x_max=high, resolution=41)
    return Slice(x=predictor.name, resolution=41)


def _fitted(axes: Axes, scene: Scene, surface: ProbabilitySurface) -> float:
    """Draws the curve with its band, and gives the highest point."""
    (x,), (discrete,), lower, upper = scene.ticks, scene.discrete, surface["lower"], surface["upper"]
    axes.plot(x, surface["probability"], "o" if discrete else "-", color=BLUE, label="Model", zorder=4)
    if lower and upper and discrete:
        axes.vlines(x, lower, upper, color=BLUE, linewidth=1.5, label="95% interval", zorder=4)
    elif lower and upper:
        axes.fill_between(x, lower, upper, color=BLUE, alpha=0.15, linewidth=0, label="95% band")
    return float(np.max(upper or surface["probability"]))


def _observed(scene: Scene, cohort: Cohort, fitted: Floats) -> tuple[Floats, Floats]:
    """The mean value and the share of events in groups of rows, none of them small.

    A group's other predictors are not those of the curve, so its odds are multiplied by the model's ratio of the two.
    """
    (ticks,), (discrete,), model = scene.ticks, scene.discrete, scene.model
    parts = blocks(len(cohort.y), model.design.width)
    risks = np.concatenate([expit(model.beta @ model.centred_terms(cohort.values_of(rows))) for rows in parts])
    values = cohort.values[scene.grid.axes[0]]
    inside = (values >= ticks[0]) & (values <= ticks[-1])
    values, n_groups = values[inside], min(inside.sum() // SMALLEST_GROUP, 10)
    cuts = np.quantile(values, np.arange(1, n_groups) / n_groups) if n_groups and not discrete else ticks
    groups = np.searchsorted(cuts, values)
    large = (counts := np.bincount(groups)) >= SMALLEST_GROUP
    places, shares, own, drawn = (
        np.bincount(groups, column)[large] / counts[large]
        for column in (values, cohort.y[inside], risks[inside], np.interp(values, ticks, fitted))
    )
    if len(model.design.inputs) == 1:
        return places, shares
    own, drawn = np.clip([own, drawn], 1e-12, 1 - 1e-12)
    raised = shares * drawn / (1 - drawn) * (1 - own) / own
    return places, raised / (raised + 1 - shares)
