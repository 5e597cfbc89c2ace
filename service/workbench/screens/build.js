// Build a model from a file, or a new version from an old one's choices.

import { path, read } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, fileName } from "../lib/format.js";
import { stated } from "../lib/objects.js";
import { FieldFault, checkField, columnField, radioField } from "../parts/fields.js";
import { card, grid, heading, link } from "../parts/layout.js";
import { modelNameField } from "../parts/study-fields.js";
import { task } from "../parts/task.js";
import { contentOf } from "./file.js";
import { openAndTest } from "./model/trust.js";
import { studyOptions } from "./study-options.js";
import { eventField } from "./event-field.js";

export async function buildScreen(id) {
  const file = await read({ path: path`/datasets/${id}` });
  const name = (file.name ?? "model")
    .replace(/\.\w+$/, "")
    .replace(/[^\w-]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 64);
  return [heading("Build a model", source(file)), card(buildForm(file, name || "model", {}))];
}

export async function newVersionScreen(reference) {
  const model = await read({ path: path`/models/${reference}` });
  const file = await read({ path: path`/datasets/${model.dataset}` });
  return [heading(`A new version of ${model.name}`, source(file)), card(buildForm(file, model.name, model.recipe))];
}

function source(file) {
  return ["From ", link(["files", file.id], fileName(file)), `, with ${counted(file.n_rows, "row")}.`];
}

function buildForm(file, suggestedName, recipe) {
  const options = studyOptions(file, recipe);
  const outcome = columnField({
    name: "outcome",
    label: "Outcome",
    hint: "The column that says what happened to each patient.",
    blank: "Choose a column…",
    required: "Choose the column to predict.",
    columns: options.columnNames(),
    value: recipe.outcome,
  });
  const event = eventField(file, outcome, recipe.event);
  const predictors = predictorsField(file, recipe);
  const name = modelNameField({
    value: suggestedName,
    hint: "Under a name that exists, this becomes its next version.",
  });

  function offerPredictors() {
    predictors.offer(options.columnNames().filter((column) => column !== outcome.peek() && !options.hasRole(column)));
  }
  outcome.node.addEventListener("input", offerPredictors);
  options.onColumns(outcome.offer);
  options.node.addEventListener("input", offerPredictors);
  offerPredictors();

  function call() {
    const main = {
      dataset: file.id,
      outcome: outcome.read(),
      event: event.read(),
      ...predictors.read(),
      name: name.read(),
    };
    return { path: "/models", body: stated({ ...main, ...options.read() }), job: true };
  }
  const fields = [grid(outcome, event), predictors, grid(name), options];
  return task({ fields, action: "Build the model", working: "Building the model…", call, done: openAndTest });
}

/** Ticks for the columns. Either the unticked are sent as `exclude`, or the ticked as `predictors`. */
function predictorsField(file, recipe) {
  const mode = radioField({
    name: "predictors",
    label: "Predictors",
    value: recipe.predictors ? "ticked" : "usable",
    choices: [
      [
        "usable",
        "All usable columns, except those that I untick",
        "Identifiers, dates and free text are left out for you.",
      ],
      ["ticked", "Only the columns that I tick"],
    ],
  });
  const list = h("div", { class: "checklist" });
  mode.node.append(
    list,
    h("small", {}, "Leave out whatever is known only after the moment at which you would predict."),
  );
  const profiles = new Map(file.columns.map((column) => [column.name, column]));
  const boxes = new Map();
  let offered = [];

  function boxOf(name) {
    const profile = profiles.get(name);
    const isNew = !profile && !Object.hasOwn(recipe.derive ?? {}, name);
    const checked =
      isNew || (!recipe.exclude?.includes(name) && (recipe.predictors?.includes(name) ?? mode.read() === "usable"));
    const hint = profile ? [profile.label, contentOf(profile)].filter(Boolean).join(": ") : "New column";
    if (!boxes.has(name)) boxes.set(name, checkField({ label: name, hint, checked }));
    return boxes.get(name);
  }

  mode.node.addEventListener("input", ({ target }) => {
    if (target.type === "radio") boxes.forEach((box) => (box.control.checked = mode.read() === "usable"));
  });

  function choice() {
    const ticked = offered.filter((name) => boxes.get(name).read());
    if (ticked.length === 0) throw new FieldFault(mode.node, "Tick at least one column.");
    return mode.read() === "ticked"
      ? { predictors: ticked }
      : { exclude: offered.filter((name) => !ticked.includes(name)) };
  }

  /** Every keystroke in the options comes here, and a file may have thousands of columns. */
  function offer(names) {
    if (JSON.stringify(names) === JSON.stringify(offered)) return;
    offered = names;
    fill(list, names.map(boxOf));
  }

  return { node: mode.node, read: choice, offer };
}
