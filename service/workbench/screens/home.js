// The start: bring a file, and find the models, files and running work.

import { follow, read, readAll } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, fileName, moment } from "../lib/format.js";
import { currentVisit, go } from "../lib/visit.js";
import { card, heading, httpCalls, link, muted, note, paragraph, row, strong, titled } from "../parts/layout.js";
import { progress } from "../parts/progress.js";
import { clearMarks, explain, showAtFields } from "../parts/refusals.js";
import { modelNameField } from "../parts/study-fields.js";
import { uploadForm } from "../parts/upload.js";
import { openUploaded } from "./file.js";

const LISTS = [{ path: "/models" }, { path: "/datasets" }];
const WORK = { train_model: "Building a model", evaluate: "Testing a model", compare: "Comparing models" };
const STEPS = [
  ["Bring a file", "of past patients whose outcome is known."],
  ["Build a model", "by choosing the outcome and the predictors."],
  ["See how far to trust it", "on patients whom it has not seen."],
  ["Use it", "in a calculator, or on a whole file."],
];

export async function homeScreen() {
  try {
    const jobsThatAre = (status) => read({ path: "/jobs", query: { status } }).then((page) => page.items);
    const [models, files, ...jobs] = await Promise.all([
      ...LISTS.map(readAll),
      ...["running", "queued"].map(jobsThatAre),
    ]);
    return overview(models, files, jobs.flat());
  } catch (error) {
    if (error.status === 403) return calculatorChoice();
    throw error;
  }
}

function overview(models, files, jobs) {
  const isEmpty = models.length + files.length === 0;
  const steps = h(
    "ol",
    { class: "steps" },
    STEPS.map(([step, rest]) => h("li", {}, strong(step), ` ${rest}`)),
  );
  return [
    isEmpty
      ? [heading("Start with a file", "From a spreadsheet to a tested risk model, in four steps."), steps]
      : heading("Models and files"),
    jobs.length > 0 && titled("Under way", jobs.map(runningJob)),
    h(
      "div",
      { class: "columns" },
      h("div", { class: "stack" }, titled("Bring a file", uploadForm(openUploaded))),
      h("div", { class: "stack" }, modelList(models), fileList(files)),
    ),
    httpCalls(() => LISTS),
  ];
}

function entry(parts, title, detail) {
  return h("li", {}, link(parts, [strong(title), h("small", {}, detail)]));
}

function modelList(models) {
  const entries = [...Map.groupBy(models, (model) => model.name)].map(([name, versions]) => {
    const live = versions.find((version) => version.live) ?? versions[0];
    const which =
      versions.length > 1 ? `${counted(versions.length, "version")}, number ${live.version} is live` : "1 version";
    return entry(["models", live.id], name, `${which} · ${moment(versions[0].created_at)}`);
  });
  const list = entries.length > 0 ? h("ul", { class: "entries" }, entries) : muted("None yet. Build one from a file.");
  return titled("Models", list, paragraph(link(["import"], "Import a model or a published equation")));
}

function fileList(files) {
  const entries = files.map((file) =>
    entry(["files", file.id], fileName(file), `${counted(file.n_rows, "row")} · ${moment(file.created_at)}`),
  );
  return titled("Files", entries.length > 0 ? h("ul", { class: "entries" }, entries) : muted("None yet."));
}

function runningJob(job) {
  const title = `${WORK[job.action] ?? "Work"}, begun by ${job.key}`;
  const running = progress(title);
  const holder = h("div", {}, running);
  const visit = currentVisit();
  const onProgress = (share) => (visit.throwIfAborted(), running.onProgress(share));
  const opening = (result) => result.model ?? (result.version && result.id);
  follow(job, running.signal, onProgress).then(
    (result) =>
      fill(
        holder,
        note("good", `${title}: finished. `, opening(result) && link(["models", opening(result)], "Open the model")),
      ),
    (error) => fill(holder, note("info", `${title}: `, explain(error))),
  );
  return holder;
}

/** A key for calculators may not list the models, so its holder names one. */
function calculatorChoice() {
  const name = modelNameField({ hint: "Or follow the link that you were given." });
  const form = h(
    "form",
    { class: "stack", onsubmit },
    name,
    row(h("button", { class: "primary" }, "Open the calculator")),
  );
  function onsubmit(event) {
    event.preventDefault();
    clearMarks(form);
    try {
      go("calculator", name.read());
    } catch (error) {
      showAtFields(form, error);
    }
  }
  return h(
    "div",
    { class: "narrow stack" },
    heading("Open a calculator", "Your key does not show files or models."),
    card(form),
  );
}
