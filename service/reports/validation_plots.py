"""ROC, calibration and the decision curve."""

import numpy as np
from matplotlib.figure import Figure

from service.reports.canvas import BLUE, GREY, INK, ORANGE, as_percent, legend, plot
from service.reports.text import fixed, percent, short
from service.reports.validation import Validation, columns, group_ends

SQUARE = (4.5, 4.3)


def roc(validation: Validation, grouped: bool = False) -> Figure:
    """With `grouped`, each segment stands for a group of patients, never for one."""
    findings = validation.findings
    sensitivity, specificity = columns(findings["roc"], "sensitivity", "specificity")
    if grouped:
        n_events, n_others = findings["n_events"], findings["n_rows"] - findings["n_events"]
        passed = (1 - sensitivity) * n_events + specificity * n_others
        kept = group_ends(passed, findings["n_rows"])
        sensitivity, specificity = sensitivity[kept], specificity[kept]
    limits = validation.interval("auc")
    note = f"{_source(validation)} AUC {fixed(validation.metric('auc'))}"
    note += f" (95% interval {fixed(limits[0])} to {fixed(limits[1])})" if limits else ""
    note += "." if validation.method == "external" else ", within folds; the curve pools them."
    figure, axes = plot("ROC curve", note, "False alarms (1 − specificity)", "Events found (sensitivity)", SQUARE)
    axes.fill_between(1 - specificity, sensitivity, color=BLUE, alpha=0.08, linewidth=0)
    axes.plot(1 - specificity, sensitivity, color=BLUE, label="Model", clip_on=False, zorder=3)
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Chance")
    if counts := findings["confusion"]:
        alarms, found = counts["fp"] / (counts["fp"] + counts["tn"]), counts["tp"] / findings["n_events"]
        label = f"Threshold {percent(findings['threshold'])}"
        axes.plot(alarms, found, "o", color=ORANGE, mec="white", ms=9, label=label, clip_on=False, zorder=4)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    as_percent(axes.xaxis, axes.yaxis)
    legend(figure, 3)
    return figure


def calibration(validation: Validation) -> Figure:
    section = validation.findings["calibration"]
    risks, smooth, lower, upper = columns(section["curve"], "predicted", "observed", "lower", "upper")
    predicted, observed = columns(section["bins"], "predicted", "observed")
    ratio = fixed(validation.metric("observed_expected"))
    note = f"{_source(validation)} The events observed were {ratio} times those expected."
    figure, axes = plot("Calibration", note, "Predicted risk", "Share who had the event", SQUARE)
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Perfect agreement")
    axes.plot(
        predicted, observed, "o", color=ORANGE, mec="white", ms=8, label="Groups by risk", zorder=4, clip_on=False
    )
    axes.plot(risks, smooth, color=BLUE, label="Smooth curve")
    axes.fill_between(risks, lower, upper, color=BLUE, alpha=0.15, linewidth=0, label="95% band")
    end = np.clip(1.15 * np.nanmax(np.r_[risks, smooth, predicted, observed]), 1e-4, 1)
    axes.set(xlim=(0, end), ylim=(0, end))
    as_percent(axes.xaxis, axes.yaxis)
    legend(figure)
    return figure


def decision(validation: Validation, grouped: bool = False) -> Figure:
    curve = validation.findings["decision_curve"]
    # At a threshold of zero, every policy but acting for nobody finds all the events at no cost.
    thresholds, benefit, treat_all = np.column_stack(
        [[0, validation.rate, validation.rate], columns(curve, "threshold", "net_benefit", "treat_all")]
    )
    kept = np.isin(thresholds, [0, *validation.grouped_thresholds()]) if grouped else slice(None)
    note = f"{_source(validation)} At each threshold, the highest line is the best policy."
    axis_names = "Risk at which you would act", "Net benefit per 100 patients"
    figure, axes = plot("Decision curve", note, *axis_names, (7.2, 3.7))
    axes.plot(
        thresholds[kept], 100 * benefit[kept], ".-" if grouped else "-", color=BLUE, label="Act on the model", zorder=3
    )
    axes.plot(thresholds, 100 * treat_all, "--", color=ORANGE, linewidth=1.5, label="Act for everyone")
    axes.axhline(0, color=INK, linewidth=1, label="Act for nobody")
    # Far above the last threshold with any benefit there is nothing to see.
    last = max(thresholds[benefit > 0.01 * validation.rate].max(initial=0), validation.rate)
    axes.set(xlim=(0, np.clip(1.5 * last, 0.05, 1)), ylim=(-20 * validation.rate, 108 * validation.rate))
    as_percent(axes.xaxis)
    legend(figure, 3)
    return figure


def _source(validation: Validation) -> str:
    findings = validation.findings
    where = f"Dataset {short(validation.dataset_name, 28)}" if validation.method == "external" else validation.title
    return f"{where}: {findings['n_rows']:,} rows, {findings['n_events']:,} events."
