// The options of a study, which stay folded away until the user looks for them.

import { h } from "../lib/dom.js";
import { stated } from "../lib/objects.js";
import { checkField, columnField, numberField, rowsField, selectField, textField, valuesOf } from "../parts/fields.js";
import { folded, grid, muted } from "../parts/layout.js";
import { deriveField, rowRoleFields, thresholdField, whereField } from "../parts/study-fields.js";
import { columnOptions } from "./column-options.js";

const DERIVE_HINT =
  "Such as bmi from weight / (height / 100)^2, log_crp from log(crp), or elderly from age >= 75. " +
  "The calculator still asks for the original columns.";

/** What the service's questions settle, and what only the API sets. A new version takes these over unchanged. */
const CARRIED_OVER = ["recode", "as_is", "reference", "ranges", "within", "distinct", "independent_rows"];

/** `recipe` holds the choices to start from. */
export function studyOptions(file, recipe) {
  const original = file.columns.map((column) => column.name);
  const derive = deriveField(recipe.derive, DERIVE_HINT);
  const columnNames = () => [...new Set([...original, ...derive.names()])];

  const pickers = [];
  function picker(options) {
    pickers.push(columnField({ columns: columnNames(), ...options }));
    return pickers.at(-1);
  }
  const role = (options) => picker({ ...options, value: recipe[options.name] });
  const choice = (name, label, blank, choices) => selectField({ name, label, blank, choices, value: recipe[name] });

  const roles = {
    ...rowRoleFields(role),
    offset: role({ name: "offset", label: "Offset", hint: "A column that is added to the log-odds as it is." }),
  };
  const plain = {
    where: whereField(recipe.where),
    missing: choice("missing", "Rows with missing values", "Ask me if there are many", [
      ["drop", "Leave them out"],
      ["multiple", "Multiple imputation"],
      ["impute", "Fill each gap with one estimate"],
    ]),
    estimator: choice("estimator", "Estimator", "Automatic", [
      ["ml", "Maximum likelihood"],
      ["firth", "Firth: for few events"],
      ["ridge", "Ridge: shrinks all effects"],
      ["lasso", "Lasso: shrinks, and drops predictors"],
    ]),
    penalty: numberField({
      name: "penalty",
      label: "Penalty",
      hint: "For ridge and lasso. Tuned if empty.",
      value: recipe.penalty,
    }),
    select: choice("select", "Selection of predictors", "Keep them all", [["backward", "Backward, by AIC"]]),
    threshold: thresholdField(recipe.threshold ?? 0.5),
  };
  const followUp = followUpFields(picker, recipe.follow_up ?? {});
  const columns = columnOptions(recipe);
  const interactions = rowsField({
    name: "interactions",
    label: "Interactions",
    hint: "Let one predictor’s effect depend on another.",
    add: "Add an interaction",
    values: recipe.interactions,
    fieldsOf: (pair) =>
      ["This predictor", "Depends on"].map((label, side) =>
        picker({ label, blank: "Choose…", required: "Choose a column.", value: pair[side] }),
      ),
  });
  const earlier = stated(Object.fromEntries(CARRIED_OVER.map((name) => [name, recipe[name]])));
  if (!earlier.independent_rows) delete earlier.independent_rows;
  const keepEarlier = checkField({
    label: "Keep my earlier answers about this file",
    hint: "Untick this to be asked again.",
    checked: true,
  });

  function offerColumns() {
    for (const field of pickers) field.offer(columnNames());
    columns.offer(columnNames());
  }
  derive.node.addEventListener("input", offerColumns);
  offerColumns();

  function read() {
    const values = valuesOf({ ...plain, ...roles, derive, interactions, follow_up: followUp });
    return { ...(keepEarlier.read() && earlier), ...values, ...columns.read() };
  }

  const node = h(
    "div",
    { class: "stack" },
    Object.keys(earlier).length > 0 && keepEarlier,
    folded(
      "Study options",
      folded("Which patients", plain.where, grid(plain.missing, roles.patient_id, roles.counts, roles.weights)),
      folded(
        "Follow-up",
        muted("For the risk by a fixed time, when patients were followed for different times."),
        followUp,
      ),
      folded("Calculated columns", derive),
      folded("Labels, units and curves", columns),
      folded("Method", grid(plain.threshold, plain.estimator, plain.penalty, plain.select, roles.offset), interactions),
    ),
  );
  const hasRole = (name) => [...Object.values(roles), followUp.time].some((field) => field.peek() === name);
  const onColumns = (listener) => derive.node.addEventListener("input", () => listener(columnNames()));
  return { node, read, columnNames, onColumns, hasRole };
}

function followUpFields(picker, initial) {
  const time = picker({
    name: "follow_up",
    label: "Column with the time",
    hint: "Until the event, or the last contact.",
    value: initial.time,
  });
  const horizon = numberField({
    name: "follow_up.horizon",
    label: "Horizon",
    hint: "In that column’s unit, such as 1826 days for five years.",
    required: "Enter the time by which you want the risk.",
    value: initial.horizon,
  });
  const censored = textField({
    name: "follow_up.censored",
    label: "Outcome that means “no event so far”",
    hint: "Any third value is a competing event.",
    value: initial.censored ?? 0,
  });
  const read = () => time.read() && { time: time.read(), horizon: horizon.read(), censored: censored.read() };
  return { node: grid(time, horizon, censored), time, read };
}
