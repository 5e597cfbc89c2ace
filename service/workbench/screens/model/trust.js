// How far to trust a model, in plain words.

import { path, read, readAll } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, counted, fileName, fixed, listed, span, versionName } from "../../lib/format.js";
import { go, refresh } from "../../lib/visit.js";
import { httpCalls, link, muted, note, paragraph, strong, table, titled } from "../../parts/layout.js";
import { listFiles } from "../../parts/other-file.js";
import { CURVES, allMeasures, curves, headline, inWords, rowsLeftOut } from "../../parts/performance.js";
import { cautions } from "../../parts/refusals.js";
import { task } from "../../parts/task.js";

const MOST_EXTERNAL = 5;

let justMade;

/** Open a new version, and start its first test. */
export function openAndTest(model) {
  justMade = model.id;
  go("models", model.id);
}

export const evaluationCall = (entry) => ({ path: path`/evaluations/${entry.id}` });
export const listEvaluations = (model) => readAll({ path: "/evaluations", query: { model: model.id } });

export async function trustTab(model) {
  const [entries, files] = await Promise.all([listEvaluations(model), listFiles()]);
  const load = (chosen) => Promise.all(chosen.map((entry) => read(evaluationCall(entry))));
  const newestOnEachFile = Map.groupBy(
    entries.filter(({ method }) => method === "external"),
    (entry) => entry.dataset,
  );
  const [[own], tests] = await Promise.all([
    load(entries.filter(({ method }) => ["loocv", "kfold"].includes(method)).slice(0, 1)),
    load([...newestOnEachFile.values()].slice(0, MOST_EXTERNAL).map(([newest]) => newest)),
  ]);
  const external = tests.filter((test) => !test.warnings.some(({ code }) => code === "not_external"));
  const main = own ?? external[0];
  const hasFile = files.some(({ id }) => id === model.dataset);
  const nameOf = (id) => files.filter((file) => file.id === id).map(fileName)[0] ?? "a file that is not on this server";
  const warnings = [...model.warnings, ...(own?.warnings ?? [])].filter(({ code }) => code !== "small_sample");
  return [
    titled(
      "How far to trust it",
      main && muted(own ? ownTest(model) : `Tested on ${nameOf(main.dataset)}.`),
      main && headline(main),
      !own && hasFile && firstTest(model),
      !main &&
        !hasFile &&
        note("caution", "Nothing is known here about how well it predicts. Validate it before you use it."),
      sampleSize(model),
      cautions(warnings),
      main && inWords(main, main.threshold),
      elsewhere(model, external, nameOf),
      main && allMeasures(main),
    ),
    main && CURVES.some((section) => main[section]) && titled("In pictures", curves(model, main)),
    model.n_rows != null && titled("What it was built from", origin(model, nameOf)),
    httpCalls(() => [{ path: path`/models/${model.id}` }, ...(main ? [evaluationCall(main)] : [])]),
  ];
}

function ownTest(model) {
  return model.recalibration
    ? "Each patient of the new population was judged by a recalibration that was made without them."
    : "Each patient was judged by a model that was built without them.";
}

function firstTest(model) {
  const form = task({
    fields: paragraph(
      "A model looks too good on the patients that it learned from. ",
      "The test judges it on patients who were held out.",
    ),
    action: "Test the model",
    working: "Testing the model…",
    call: () => ({ path: "/evaluate", body: { model: model.id, method: "kfold", include: CURVES }, job: true }),
    done: refresh,
  });
  if (justMade === model.id) setTimeout(() => form.requestSubmit());
  justMade = undefined;
  return form;
}

function sampleSize({ sample_size: size, warnings }) {
  if (!size) return cautions(warnings.filter(({ code }) => code === "small_sample"));
  if (size.has_signal === false) {
    return note(
      "caution",
      strong("No signal. "),
      "In these patients, the predictors tell no more about the outcome than chance would.",
    );
  }
  const effective = Math.round(size.n_effective ?? size.n_patients);
  const weighted = effective < size.n_patients ? `, who count as ${count(effective)} once weighted` : "";
  const had = `It had ${count(size.n_patients)}${weighted}`;
  if (size.sufficient) return paragraph(strong("Enough patients. "), `${had}, and needed ${count(size.required)}.`);
  const lack =
    size.required > effective ? `and needs about ${count(size.required)}` : "and much of its fit may be chance";
  return note(
    "caution",
    strong("Too few patients for these predictors. "),
    `${had}, ${lack}. It may do worse on new patients.`,
  );
}

function elsewhere(model, tests, nameOf) {
  const validate = (text) => link(["models", model.id, "validate"], text);
  if (tests.length === 0) {
    return paragraph(
      strong("Elsewhere. "),
      "It has not been tested on another file, and may do worse in another clinic or year. ",
      validate("Validate\u00a0it"),
    );
  }
  const result = ({ dataset, metrics, intervals }) =>
    `${fixed(metrics.auc)} in ${nameOf(dataset)}${intervals.auc ? ` (${span(intervals.auc)})` : ""}`;
  return paragraph(strong("Elsewhere. "), `Its AUC was ${listed(tests.map(result))}. `, validate("See these tests"));
}

function origin(model, nameOf) {
  const { n_rows, n_events, excluded, flow, recalibration } = model;
  const columns = excluded.map(({ column, reason }) => [column, reason]);
  return [
    paragraph(
      recalibration ? `It is ${versionName(recalibration.of)}, recalibrated on ` : "It learned from ",
      `${counted(n_rows, "row")} of ${nameOf(model.dataset)}. The event happened in ${count(n_events)} of them.`,
    ),
    h(
      "div",
      { class: "columns" },
      rowsLeftOut(flow),
      columns.length > 0 && table("Columns left out", ["Column left out", "Why"], columns),
    ),
  ];
}
