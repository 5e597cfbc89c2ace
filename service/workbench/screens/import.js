// Take in a model that was exported elsewhere, or a published equation.

import { h } from "../lib/dom.js";
import { stated } from "../lib/objects.js";
import { go } from "../lib/visit.js";
import { FieldFault, fileField, numberField, rowsField, textField } from "../parts/fields.js";
import { grid, heading, muted, titled } from "../parts/layout.js";
import { byName, modelNameField } from "../parts/study-fields.js";
import { task } from "../parts/task.js";

const open = (model) => go("models", model.id);

export function importScreen() {
  return [
    heading("Import a model"),
    h(
      "div",
      { class: "columns" },
      titled("From another clinlogit server", exportedForm()),
      titled("From a paper", equationForm()),
    ),
  ];
}

function exportedForm() {
  const file = fileField({
    label: "The exported model",
    hint: "The .json file from a model’s “Share” tab.",
    accept: ".json",
  });
  const name = modelNameField({ required: false, hint: "Leave it empty to keep the name that it has." });
  let exported;
  file.control.addEventListener("change", async () => {
    exported = undefined;
    exported = await new Response(file.control.files[0]).json().catch(() => undefined);
  });
  function call() {
    file.read();
    if (!exported) throw new FieldFault(file.node, "This file is not an exported model.");
    return { path: "/models/import", body: { ...exported, ...stated({ name: name.read() }) } };
  }
  return task({ fields: [file, name], action: "Import the model", working: "Importing…", call, done: open });
}

function equationForm() {
  const name = modelNameField();
  const outcome = textField({
    name: "outcome",
    label: "Outcome",
    hint: "Its column’s name in your files.",
    required: "Name the outcome.",
  });
  const intercept = numberField({ label: "Intercept", signed: true, required: "Enter the intercept." });
  const terms = rowsField({
    name: "coefficients",
    label: "Predictors",
    hint: "Coefficients are on the log-odds scale: they are not odds ratios. A yes-or-no predictor takes 1 or 0.",
    add: "Add a predictor",
    values: [[]],
    fieldsOf: () => [
      textField({ label: "Name", required: "Name the predictor." }),
      numberField({ label: "Coefficient", signed: true, required: "Enter its coefficient." }),
    ],
  });
  function call() {
    const named = { name: name.read(), outcome: outcome.read() };
    const coefficients = { "(Intercept)": intercept.read(), ...byName(terms) };
    return { path: "/models/import", body: { ...named, coefficients } };
  }
  const fields = [
    grid(name, outcome, intercept),
    terms,
    muted("Categories, curves and units can be imported through the API."),
  ];
  return task({ fields, action: "Import the equation", working: "Importing…", call, done: open });
}
