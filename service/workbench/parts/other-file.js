// Choose a file to use a model on, or bring one, and say how its columns give the model's.

import { path, read, readAll } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, fileName, moment } from "../lib/format.js";
import { stated } from "../lib/objects.js";
import { openDialog } from "./dialog.js";
import { columnField, selectField, valuesOf } from "./fields.js";
import { button, folded, grid } from "./layout.js";
import { cautions } from "./refusals.js";
import { deriveField, extrapolateField, rowRoleFields, whereField } from "./study-fields.js";
import { uploadForm } from "./upload.js";

const DERIVE_HINT =
  "Give the model’s name for a column, and a formula of this file’s: ldl from ldl_mg_dl / 38.67, or died from status.";

export const listFiles = () => readAll({ path: "/datasets" });

/** The names of a file's columns. A file that is gone has none, and the call that uses it will say so. */
export async function columnsOf(id) {
  const file = id && (await read({ path: path`/datasets/${id}` }).catch(() => null));
  return file ? file.columns.map(({ name }) => name) : [];
}

/**
 * `read` gives the request's fields. `onColumns` takes a listener for the chosen file's columns.
 * With `judged`, the model that will be judged against the file's outcomes, there are fields for its rows too.
 */
export function otherFile(files, { judged, ...options } = {}) {
  const described = (file) => `${fileName(file)} (${counted(file.n_rows, "row")}, ${moment(file.created_at)})`;
  const choices = () => files.map((file) => [file.id, described(file)]);
  const dataset = selectField({
    name: "dataset",
    label: "File",
    blank: "Choose a file…",
    required: "Choose a file, or bring one.",
    choices: choices(),
    ...options,
  });
  const where = whereField();
  const derive = deriveField({}, DERIVE_HINT);
  const extrapolate = extrapolateField();

  const pickers = [];
  function picker(attributes) {
    pickers.push(columnField({ blank: "As for the model", ...attributes }));
    return pickers.at(-1);
  }
  const roles = judged ? rowRoleFields(picker) : {};
  if (judged?.horizon != null) roles.follow_up = followUpField(picker, judged);
  onColumns((names) => pickers.forEach((field) => field.offer(names)));
  const warnings = h("div", { class: "stack" });

  function bring() {
    openDialog("Bring a file", (close) => uploadForm((file) => (close(), choose(file)), button("Close", close)));
  }

  function choose(file) {
    files = [file, ...files];
    fill(warnings, cautions(file.warnings));
    dataset.offer(choices(), file.id);
    dataset.control.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function onColumns(listener) {
    dataset.node.addEventListener("input", async () => {
      const id = dataset.peek();
      listener([]);
      const names = await columnsOf(id);
      if (id === dataset.peek()) listener(names);
    });
  }

  function request() {
    if (!dataset.read()) return {};
    const preparation = { where: where.read(), derive: derive.read(), extrapolate: extrapolate.read() || null };
    return stated({ dataset: dataset.read(), ...preparation, ...valuesOf(roles) });
  }

  const node = h(
    "div",
    { class: "stack" },
    h("div", { class: "line" }, dataset, button("Bring a file", bring)),
    warnings,
    folded("If its rows, names or units differ", derive, where, judged && grid(Object.values(roles)), extrapolate),
  );
  return { node, read: request, onColumns };
}

function followUpField(picker, model) {
  const time = picker({
    name: "follow_up",
    label: "Follow-up",
    hint: "The column with the time, in the model’s unit.",
  });
  const followUp = () => time.read() && { ...model.recipe?.follow_up, time: time.read(), horizon: model.horizon };
  return { node: time.node, read: followUp };
}
