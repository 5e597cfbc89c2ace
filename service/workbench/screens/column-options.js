// Options that are set column by column: a label, a unit, how it enters the model, and whether it must stay.

import { fill, h } from "../lib/dom.js";
import { own } from "../lib/objects.js";
import { checkField, selectField, textField } from "../parts/fields.js";
import { muted } from "../parts/layout.js";

const KNOTS = [3, 4, 5];
const CATEGORIES = "categories";

/** `offer(names)` says which columns there are. */
export function columnOptions(recipe) {
  const rows = new Map();
  const list = h("div", { class: "stack" });
  let offered = [];

  function rowOf(name) {
    if (!rows.has(name)) rows.set(name, newRow(name, recipe));
    return rows.get(name);
  }

  function read() {
    const chosen = (key) => offered.map((name) => [name, rows.get(name)[key].read()]).filter(([, value]) => value);
    const names = (pairs) => pairs.map(([name]) => name);
    return {
      labels: Object.fromEntries(chosen("label")),
      units: Object.fromEntries(chosen("unit")),
      categorical: names(chosen("use").filter(([, use]) => use === CATEGORIES)),
      splines: Object.fromEntries(chosen("use").filter(([, use]) => use !== CATEGORIES)),
      keep: names(chosen("keep")),
    };
  }

  const help = muted(
    "Labels and units appear in the calculator. Write units in UCUM, such as mmol/L, mm[Hg], kg, or a for years. " +
      "A curve lets the risk bend, and needs more patients.",
  );
  return {
    node: h("div", { class: "stack" }, help, list),
    read,
    offer: (names) => fill(list, (offered = names).map(rowOf)),
  };
}

function newRow(name, recipe) {
  const spline = own(recipe.splines, name);
  const curves = KNOTS.map((knots) => [knots, `Curve with ${knots} knots`]);
  if (spline && !KNOTS.includes(spline)) curves.push([spline, "Curve, as before"]);
  const fields = {
    label: textField({ name: `labels.${name}`, label: "Label", value: own(recipe.labels, name) }),
    unit: textField({ name: `units.${name}`, label: "Unit", value: own(recipe.units, name) }),
    use: selectField({
      name: `splines.${name}`,
      label: "Use as",
      blank: "It is in the file",
      choices: [[CATEGORIES, "Categories"], ...curves],
      value: recipe.categorical?.includes(name) ? CATEGORIES : spline,
    }),
    keep: checkField({ label: "Never drop", checked: recipe.keep?.includes(name) }),
  };
  const node = h(
    "fieldset",
    { class: "column" },
    h("legend", {}, name),
    h("div", { class: "line" }, Object.values(fields)),
  );
  return { ...fields, node };
}
