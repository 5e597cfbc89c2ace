// How well a model did, in plain words, figures and plots. Every number is the server's.

import { h } from "../lib/dom.js";
import { count, counted, fixed, percent, span } from "../lib/format.js";
import { folded, note, paragraph, qualified, strong, table, tiles } from "./layout.js";
import { plot } from "./plot.js";

export const CURVES = ["roc", "calibration", "decision_curve"];

export const METHODS = {
  loocv: "Leave-one-out",
  kfold: "Cross-validation",
  bootstrap: "Bootstrap",
  centres: "Centre by centre",
  external: "Another file",
};

/** Each measure's name, format and meaning. */
export const MEASURES = {
  auc: ["AUC", fixed, "How well it ranks patients: 0.5 is chance, and 1 is perfect"],
  calibration_slope: ["Calibration slope", fixed, "1 is ideal. Below 1, the risks are too extreme"],
  observed_expected: ["Observed ÷ expected", fixed, "1 is ideal. Above 1, the risks are too low overall"],
  calibration_intercept: ["Calibration intercept", fixed, "0 is ideal. Above 0, the risks are too low overall"],
  ici: ["Average error of a risk (ICI)", percent, "How far the risks lie from what was observed"],
  e90: ["Large error of a risk (E90)", percent, "Nine in ten risks lie closer than this"],
  sensitivity: ["Sensitivity", percent, "Of those with the event, the share above the threshold"],
  specificity: ["Specificity", percent, "Of those without it, the share not above the threshold"],
  ppv: ["Positive predictive value", percent, "Of those above the threshold, the share with the event"],
  npv: ["Negative predictive value", percent, "Of the others, the share without the event"],
  accuracy: ["Accuracy", percent, "The share on the right side of the threshold"],
  brier: ["Brier score", (value) => fixed(value, 3), "The mean squared error of the risks. Lower is better"],
  log_loss: ["Log loss", (value) => fixed(value, 3), "Punishes sure but wrong risks. Lower is better"],
};

const LEAVING_REASONS = {
  copy: "Copies of other rows",
  where: "Not among the chosen rows",
  within: "A value outside the limits",
  zero_weight: "A weight of zero",
  unknown_outcome: "Outcome not known",
  missing: "A predictor is missing",
  censored: "Lost before the horizon (others stand in for them)",
};

const PLOTS = [
  ["calibration", "calibration", "Calibration", "The closer to the diagonal, the more a risk means what it says."],
  ["roc", "roc", "ROC curve", "The closer to the top left corner, the better the ranking."],
  ["decision_curve", "decision", "Decision curve", "The model helps at thresholds where its line is the highest."],
];

/** A measure of a result with its interval, for a table's cell. */
export function measured({ metrics, intervals }, name) {
  const format = MEASURES[name][1];
  return qualified(format(metrics?.[name]), span(intervals?.[name], format));
}

export function headline({ metrics, intervals }, ...more) {
  function tile(name, fallback) {
    const [title, format] = MEASURES[name];
    const interval = span(intervals[name], format);
    return (
      metrics[name] != null && {
        title,
        value: format(metrics[name]),
        detail: interval ? `Likely ${interval}` : fallback,
      }
    );
  }
  return tiles(tile("auc"), tile("calibration_slope", "1 is ideal"), tile("sensitivity"), tile("specificity"), ...more);
}

export function inWords({ metrics, intervals }, threshold) {
  const { auc, sensitivity, specificity } = metrics;
  return [
    intervals.auc?.[0] <= 0.5 && note("caution", strong("It has not been shown to rank patients better than chance.")),
    auc != null &&
      paragraph(
        strong("Ranking. "),
        "Of two patients, one with the event and one without, ",
        `it gave the higher risk to the right one in ${percent(auc)} of pairs. `,
        "Tossing a coin gives 50%.",
      ),
    metrics.calibration_slope != null &&
      paragraph(strong("The risks themselves. "), calibrationWords(metrics, intervals)),
    sensitivity != null &&
      specificity != null &&
      paragraph(
        strong("Decisions. "),
        `At a threshold of ${percent(threshold)}, it found ${percent(sensitivity)} of the patients with the event, `,
        `and rightly cleared ${percent(specificity)} of those without.`,
      ),
  ];
}

/** Within a tenth of ideal counts as close, as in Riley's criteria for a sample's size. */
function calibrationWords(metrics, intervals) {
  const { calibration_slope: slope, observed_expected: ratio } = metrics;
  const maybe = (name, ideal) =>
    intervals[name]?.[0] <= ideal && ideal <= intervals[name][1] ? ", though that may be chance" : "";
  const slopeDoubt = maybe("calibration_slope", 1);
  const too = (value) => (value > 0.8 && value < 1.25 ? "a little too" : "too");
  const level = (side) =>
    `Overall they were ${too(ratio)} ${side}: ` +
    `${count(100 * ratio)} events happened for every 100 expected${maybe("calibration_intercept", 0)}.`;
  const faults = [
    ratio > 1.1 && level("low"),
    ratio != null && ratio < 0.9 && level("high"),
    slope < 0.9 && `They were ${too(slope)} extreme, with high risks too high and low risks too low${slopeDoubt}.`,
    slope > 1.1 && `They were ${too(slope)} timid: patients differed more than their risks said${slopeDoubt}.`,
  ].filter(Boolean);
  return faults.join(" ") || "Their average and their spread were close to what happened.";
}

export function allMeasures(result) {
  const rows = Object.entries(MEASURES)
    .filter(([name]) => result.metrics[name] != null)
    .map(([name, [title, , meaning]]) => [title, measured(result, name), meaning]);
  return folded(
    "All the measures",
    table("All the measures", ["Measure", "Value and 95% interval", "What it means"], rows),
  );
}

export function curves(model, evaluation) {
  const drawn = PLOTS.filter(([section]) => evaluation[section]).map(([, kind, title, caption]) =>
    plot(model, kind, { evaluation: evaluation.id }, title, caption),
  );
  return drawn.length > 0 && h("div", { class: "plots" }, drawn);
}

/** The same curves for two models. `query` names the other one, and the file. */
export function pairedCurves(model, query) {
  return h(
    "div",
    { class: "plots" },
    PLOTS.map(([, kind, title, caption]) => plot(model, kind, query, title, caption)),
  );
}

/** A row for each centre, subgroup or period, named by `nameOf`. */
export function byGroup(title, groups, nameOf) {
  const names = ["auc", "calibration_slope", "observed_expected"];
  const rows = groups.map((group) => [
    nameOf(group),
    qualified(count(group.n_rows ?? group.n_outcomes), group.n_events != null && counted(group.n_events, "event")),
    ...names.map((name) => measured(group, name)),
  ]);
  return table(title, [title, "Patients", ...names.map((name) => MEASURES[name][0])], rows);
}

export function rowsLeftOut(flow) {
  const rows = Object.entries(flow?.left_out ?? {}).filter(([, n]) => n > 0);
  const cells = rows.map(([reason, n]) => [LEAVING_REASONS[reason] ?? reason, count(n)]);
  return rows.length > 0 && table("Rows left out", ["Rows left out", `Of ${count(flow.n_file)}`], cells);
}
