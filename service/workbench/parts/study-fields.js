// Fields that several forms share.

import { FieldFault, checkField, percentField, rowsField, textField } from "./fields.js";

export function modelNameField(options) {
  const check = (name) =>
    !/^[\w-]{1,64}$/.test(name) && "Use up to 64 letters (a to z), digits, - and _, and no spaces.";
  return textField({ name: "name", label: "Name of the model", required: "Give the model’s name.", check, ...options });
}

export function thresholdField(value) {
  const hint = "Above this risk you would act. It changes no risk, only who counts as positive.";
  return percentField({ name: "threshold", label: "Threshold", hint, value });
}

export function whereField(value) {
  const hint = "Such as age >= 18 and ward == 'east'. For a name with spaces, write col('heart rate').";
  return textField({ name: "where", label: "Only the rows where", hint, value });
}

/** `read` gives the formulas by name, and `names` those typed so far. */
export function deriveField(derive, hint) {
  const rows = rowsField({
    name: "derive",
    label: "New columns",
    hint,
    add: "Add a column",
    values: Object.entries(derive ?? {}),
    fieldsOf: derivationFields,
  });
  const typed = () => [...rows.node.querySelectorAll(".line > :first-child input")].map((input) => input.value.trim());
  return { node: rows.node, read: () => byName(rows), names: () => typed().filter(Boolean) };
}

/** Rows of a name and a value, as an object. */
export function byName(rows) {
  const pairs = rows.read();
  if (new Map(pairs).size < pairs.length) throw new FieldFault(rows.node, "Two of these have the same name.");
  return Object.fromEntries(pairs);
}

function derivationFields([initialName, initialFormula]) {
  const name = textField({ label: "Name", value: initialName, required: "Name the new column." });
  const formula = textField({
    name: `derive.${initialName}`,
    label: "Formula",
    value: initialFormula,
    required: "Give its formula.",
  });
  name.control.addEventListener("input", () => (formula.node.dataset.field = `derive.${name.control.value.trim()}`));
  return [name, formula];
}

/** Fields for the columns that say what a row stands for. `picker(options)` makes a field that chooses a column. */
export function rowRoleFields(picker) {
  return {
    patient_id: picker({
      name: "patient_id",
      label: "Column that identifies the patient",
      hint: "If a patient can have several rows.",
    }),
    counts: picker({ name: "counts", label: "Column of counts", hint: "If each row stands for that many patients." }),
    weights: picker({
      name: "weights",
      label: "Sampling weights",
      hint: "For a survey, or a sample with unequal chances.",
    }),
  };
}

export function extrapolateField() {
  const hint = "Check the units first. The risks of such patients are little more than guesses.";
  return checkField({ label: "Accept values far outside the model’s range", hint });
}
