// Whether the model still holds for the patients that it is used on.

import { path, read } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, counted, day, fixed, labelOf, percent } from "../../lib/format.js";
import { go } from "../../lib/visit.js";
import { selectField } from "../../parts/fields.js";
import { badge, grid, httpCalls, muted, note, paragraph, qualified, table, tiles, titled } from "../../parts/layout.js";
import { allMeasures, headline, inWords, measured } from "../../parts/performance.js";
import { cautions, explain } from "../../parts/refusals.js";
import { task } from "../../parts/task.js";

const PERIODS = [
  ["day", "Day"],
  ["week", "Week"],
  ["month", "Month"],
  ["quarter", "Quarter"],
  ["year", "Year"],
];

export async function monitoringTab(model) {
  const period = selectField({ label: "By", choices: PERIODS, value: "month" });
  const call = () => ({ path: path`/models/${model.id}/monitoring`, query: { period: period.read() } });
  const found = await read(call());
  const http = httpCalls(() => [call()]);
  if (found.n_predictions === 0) return [nothingYet(), http];

  const history = h("div", {}, overTime(found.periods));
  period.control.addEventListener("input", async () => {
    const asked = period.read();
    const content = await read(call()).then(
      ({ periods }) => overTime(periods),
      (error) => note("error", explain(error)),
    );
    if (asked === period.read()) fill(history, content);
    http.refresh();
  });
  return [
    titled("In use", volume(found), cautions(found.warnings)),
    found.metrics &&
      titled("How its predictions turned out", headline(found), inWords(found, model.threshold), allMeasures(found)),
    titled("Are the patients still alike?", drift(model, found.drift)),
    titled("Over time", grid(period), history),
    found.n_outcomes > 0 && titled("Learn from these patients", asFile(model)),
    http,
  ];
}

function nothingYet() {
  return titled(
    "Nothing to monitor yet",
    paragraph(
      "This page shows whether new patients still resemble those that the model learned from, ",
      "and how its predictions turned out.",
    ),
    muted(
      "It fills when a record system or a script asks this version for risks with a patient’s identifier, ",
      "and later reports the outcome. ",
      "The calculator and scored files store nothing, so they do not count.",
    ),
  );
}

function volume({ n_predictions, n_subjects, n_outcomes, n_events, mean_probability }) {
  return tiles(
    { title: "Predictions", value: count(n_predictions), detail: `For ${counted(n_subjects, "patient")}` },
    { title: "Average risk", value: percent(mean_probability) },
    { title: "Outcomes known", value: count(n_outcomes), detail: counted(n_events, "event") },
  );
}

function drift(model, inputs) {
  const verdict = ({ drifted }) =>
    drifted == null ? "Not known" : drifted ? badge("Shifted", "caution") : badge("No clear shift", "good");
  const rows = inputs.map((input) => [
    labelOf(model, input.column),
    verdict(input),
    fixed(input.psi),
    count(input.n_extrapolated),
    count(input.n_missing),
  ]);
  return table("Shifts", ["Predictor", "Against the originals", "Shift (PSI)", "Out of range", "Missing"], rows);
}

function overTime(periods) {
  const rows = periods
    .toReversed()
    .map((period) => [
      day(`${period.start}T12:00`),
      count(period.n_predictions),
      percent(period.mean_probability),
      qualified(count(period.n_outcomes), counted(period.n_events, "event")),
      measured(period, "auc"),
      measured(period, "observed_expected"),
    ]);
  return table("Periods", ["From", "Predictions", "Average risk", "Outcomes", "AUC", "Observed ÷ expected"], rows);
}

function asFile(model) {
  return task({
    fields: muted("Turn the predictions whose outcome is known into a file, to validate or recalibrate the model on."),
    action: "Make a file of them",
    working: "Making the file…",
    call: () => ({ path: "/datasets/from-predictions", body: { model: model.id, name: `Patients of ${model.id}` } }),
    done: (file) => go("files", file.id),
  });
}
