"""ROC, calibration and decision curves, of one model or of two. They are narrow enough to be read on a phone."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from service.errors import Unusable
from service.modeling.spec.model import Model
from service.modeling.validate.answers import RiskHistogram
from service.modeling.validate.comparison import ModelComparison, ModelPerformance
from service.modeling.validate.evaluation import EvaluationResult
from service.modeling.validate.plan import EvaluationMethod
from service.reports.canvas import BLUE, GREY, INK, ORANGE, as_percent, legend, plot, sheet
from service.reports.names import event_of, horizon_of
from service.reports.text import exact_percent, fixed, isolated, p_value, sentences
from service.reports.validation import TITLES, RiskRange, Validation, columns, is_useful_threshold

INCHES = 4.4
STYLES = ((BLUE, "-", "o"), (ORANGE, "-.", "s"))
"""The colour, dashes and marker of the first model and of the second."""
LEAST_BENEFIT = 0.05
"""A decision curve ends soon after its net benefit has fallen below this share of the event rate."""
BEYOND_THE_GROUPS = 1.5
"""A calibration plot ends by this many times the mean risk of its highest group, so a thin tail does not fill it."""
FEW_THRESHOLDS = 30
"""With fewer, each is marked, so that the straight lines between them are not taken for measurements."""


@dataclass(frozen=True)
class PlottedModels:
    """One model's curves, or two models' on the same patients. `source` says in a sentence who those are."""

    source: str
    method: EvaluationMethod
    event_rate: float
    models: list[ModelPerformance]
    auc_difference: str = ""

    @property
    def names(self) -> list[str]:
        return ["the model"] if len(self.models) == 1 else [f"model {own['model']}" for own in self.models]


def of_one(model: Model, validation: Validation) -> PlottedModels:
    findings = validation.findings
    source = _source(model, findings, validation.dataset_name)
    return PlottedModels(source, validation.method, validation.event_rate, [cast(ModelPerformance, findings)])


def of_two(model: Model, comparison: ModelComparison, dataset_name: str) -> PlottedModels:
    """`model` is the first of the two."""
    gap = comparison["difference"]["auc"]
    difference = f"The second's AUC less the first's: {fixed(gap['estimate'], 3)}"
    if gap["lower"] is not None and gap["p_value"] is not None:
        shown = p_value(gap["p_value"])
        difference += f" ({fixed(gap['lower'], 3)} to {fixed(gap['upper'], 3)}, p{'=' * (shown[0] != '<')}{shown})"
    source = _source(model, comparison, dataset_name)
    return PlottedModels(source, comparison["method"], comparison["event_rate"], comparison["models"], f"{difference}.")


def roc(plotted: PlottedModels) -> Figure:
    note = {
        plotted.source: True,
        "Curves and AUC are means within stratified folds.": plotted.method in ("loocv", "kfold"),
        "The AUC is pooled over the centres, and the curve is of all their patients.": plotted.method == "centres",
        plotted.auc_difference: plotted.auc_difference,
    }
    axis_names = "False alarms (1 − specificity)", "Events found (sensitivity)"
    figure, axes = plot("ROC curve", sentences(note), *axis_names, (INCHES, 4.4))
    for own, name, (colour, dashes, marker) in zip(plotted.models, plotted.names, STYLES, strict=False):
        sensitivity, specificity = columns(own["roc"], "sensitivity", "specificity")
        metrics, limits = own["metrics"], own["intervals"].get("auc")
        label = f"{_capitalised(name)}: AUC {fixed(metrics['auc'])}" + (
            f" ({' to '.join(map(fixed, limits))})" if limits else ""
        )
        axes.plot(1 - specificity, sensitivity, dashes, color=colour, label=label, clip_on=False, zorder=3)
        found, cleared = metrics["sensitivity"], metrics["specificity"]
        if found is not None and cleared is not None and is_useful_threshold(own["threshold"], found, cleared):
            label = f"Threshold {exact_percent(own['threshold'])}"
            axes.plot(1 - cleared, found, marker, color=colour, mec="white", ms=9, label=label, clip_on=False, zorder=4)
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Chance")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    as_percent(axes.xaxis, axes.yaxis)
    legend(figure, 2)
    return figure


def calibration(plotted: PlottedModels, risks: RiskRange = (None, None)) -> Figure:
    """The smooth curve and the groups, above a histogram of the risks."""
    sections, is_single = [own["calibration"] for own in plotted.models], len(plotted.models) == 1
    note = {
        plotted.source: True,
        "Points are groups by risk, and the band is a 95% interval.": is_single,
        "The slope and the ratio are pooled over the centres.": plotted.method == "centres",
    }
    figure = sheet("Calibration", sentences(note), (INCHES, 4.6 if is_single else 5))
    has_histogram = all("histogram" in section for section in sections)
    heights = [5, 1] if has_histogram else [1]
    axes, *below = figure.subplots(len(heights), height_ratios=heights, sharex=True, squeeze=False)[:, 0]
    reached = [1e-4]
    for own, name, (colour, dashes, marker) in zip(plotted.models, plotted.names, STYLES, strict=False):
        section, metrics = own["calibration"], own["metrics"]
        at, smooth, lower, upper = columns(section["curve"], "predicted", "observed", "lower", "upper")
        predicted, observed = columns(section["bins"], "predicted", "observed")
        figures = {"Slope": fixed(metrics["calibration_slope"]), "ICI": fixed(metrics.get("ici"), 3)}
        figures["Observed ÷ expected"] = fixed(metrics["observed_expected"])
        lines = [" ".join(pair) for pair in figures.items()]
        label = "Smooth curve" if is_single else f"{_capitalised(name)}: slope {figures['Slope']}, ICI {figures['ICI']}"
        axes.plot(at, smooth, dashes, color=colour, label=label, zorder=3)
        axes.plot(predicted, observed, marker, color=colour, mec="white", ms=7, zorder=4)
        axes.fill_between(at, lower, upper, color=colour, alpha=0.13, linewidth=0)
        if is_single:
            _write_in_corner(axes, "\n".join(lines), is_below=(metrics["observed_expected"] or 0) > 1)
        for histogram in below:
            _draw_histogram(histogram, section["histogram"], colour, by_outcome=is_single)
        reached += [*predicted, *observed, min(np.nanmax([*at, *smooth]), BEYOND_THE_GROUPS * predicted.max(initial=0))]
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Perfect agreement")
    end = min(1.1 * float(np.nanmax(reached)), 1)
    low, high = _limits(risks, end)
    axes.set(xlim=(low, high), ylim=(-0.015 * high, 1.015 * high), ylabel="Share who had the event")
    figure.axes[-1].set_xlabel("Predicted risk")
    _as_risks(axes)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    as_percent(axes.yaxis)
    legend(figure)
    return figure


def decision(plotted: PlottedModels, risks: RiskRange = (None, None)) -> Figure:
    """Net benefit by threshold, beside acting for everyone and for nobody (Vickers and Elkin 2006)."""
    rate, note = plotted.event_rate, f"{plotted.source} At each threshold, the highest line is the best policy."
    axis_names = "Risk at which you would act", "Net benefit per 100 patients"
    figure, axes = plot("Decision curve", note, *axis_names, (INCHES, 4))
    last_useful, last_measured, curves = rate, 0.0, []
    for own, name, (colour, dashes, marker) in zip(plotted.models, plotted.names, STYLES, strict=False):
        # At a threshold of zero, every policy but acting for nobody finds all the events at no cost.
        thresholds, benefit = np.column_stack([[0, rate], columns(own["decision_curve"], "threshold", "net_benefit")])
        style = dashes + marker * (len(thresholds) < FEW_THRESHOLDS)
        axes.plot(thresholds, 100 * benefit, style, color=colour, ms=3.5, label=f"Act on {name}", zorder=3)
        last_useful = max(last_useful, thresholds[benefit > LEAST_BENEFIT * rate].max(initial=0))
        last_measured = max(last_measured, thresholds[-1])
        curves.append((thresholds, benefit))
    low, high = _limits(risks, min(1.3 * last_useful, max(last_measured, 1.3 * rate), 1))
    at = np.linspace(low, min(high, 0.999), 100)
    axes.plot(at, 100 * (rate - (1 - rate) * at / (1 - at)), "--", color=GREY, linewidth=1.5, label="Act for everyone")
    axes.axhline(0, color=INK, linewidth=1, label="Act for nobody")
    top = 100 * max(LEAST_BENEFIT * rate, *(np.interp(at, *curve).max() for curve in curves))
    axes.set(xlim=(low, high), ylim=(-0.2 * top, 1.08 * top))
    _as_risks(axes)
    legend(figure)
    return figure


def _write_in_corner(axes: Axes, text: str, is_below: bool) -> None:
    """Below the diagonal or above it, whichever side the curve leaves free."""
    x, y, across, up = (0.98, 0.04, "right", "bottom") if is_below else (0.03, 0.97, "left", "top")
    plate = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 2}
    axes.text(x, y, text, ha=across, va=up, size=9, bbox=plate, transform=axes.transAxes, zorder=5)


def _draw_histogram(axes: Axes, histogram: RiskHistogram, colour: str, by_outcome: bool) -> None:
    """Densities, since the bins differ in width. By outcome, events rise and the others hang, each to full height."""
    lower, upper, events, others = columns(histogram, "lower", "upper", "events", "others")
    edges, widths = np.append(lower, upper[-1]), upper - lower
    if by_outcome:
        for shares, sign, shade in ((events, 1, colour), (others, -1, GREY)):
            axes.stairs(sign * shares / widths / (shares / widths).max(), edges, fill=True, color=shade, alpha=0.75)
        axes.set_yticks([0.55, -0.55], ["Events", "Others"])
    else:
        axes.stairs((events + others) / widths, edges, fill=True, color=colour, alpha=0.45)
        axes.set_yticks([])
        axes.set_ylabel("Patients", size=9, color=GREY)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)


def _limits(risks: RiskRange, usual_end: float) -> tuple[float, float]:
    low = risks[0] or 0
    high = (usual_end if usual_end > low else 1) if risks[1] is None else risks[1]
    if not 0 <= low < high <= 1:
        raise Unusable("bad_window", "`x_min` and `x_max` are risks from 0 to 1, and `x_min` must be the lower.")
    return low, high


def _capitalised(name: str) -> str:
    return name[0].upper() + name[1:]


def _as_risks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    as_percent(axes.xaxis)


def _source(model: Model, result: EvaluationResult | ModelComparison, dataset_name: str) -> str:
    method, horizon = result["method"], result.get("horizon")
    where = f"Dataset {isolated(dataset_name)}" if method == "external" else TITLES[method]
    by_when = f" {horizon_of(model, horizon)}" if horizon and model.outcome.horizon is None else ""
    source = f"{where}: {result['n_rows']:,} rows, {result['n_events']:,} with {event_of(model)}{by_when}."
    is_seen = any(dict(notice)["code"] == "not_external" for notice in result["warnings"])
    return source + " A model was fitted to some of these rows, so it looks too good." * is_seen
