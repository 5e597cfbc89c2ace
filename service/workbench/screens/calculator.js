// A model's calculator. It needs only a key with the scope `predict`.

import { Refusal, path, read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { eventOf, exact, labelOf, span, unitName } from "../lib/format.js";
import { refresh } from "../lib/visit.js";
import { numberField, selectField, textField } from "../parts/fields.js";
import { button, card, grid, heading, muted, note } from "../parts/layout.js";
import { riskOf } from "../parts/risk.js";
import { task } from "../parts/task.js";

const BINARY = { 0: "No (0)", 1: "Yes (1)" };
const OTHER = Symbol("another level");

export const inputsOf = (reference) => read({ path: path`/models/${reference}/inputs` });

export async function calculatorScreen(reference) {
  const model = await inputsOf(reference);
  const [name, version] = model.model.split("@");
  return [
    heading(`${name} calculator`, `The chance of ${eventOf(model)} · version ${version}`),
    calculator(model, reference),
  ];
}

/** `reference` may be a bare name, so that a page that stays open notices when another version goes live. */
export function calculator(model, reference) {
  const fields = model.inputs.map((input) => [input.name, fieldOf(model, input)]);
  const output = h("div", { class: "stack", "aria-live": "polite" });

  function call() {
    const patient = Object.fromEntries(fields.map(([name, field]) => [name, field.read() ?? null]));
    return { path: "/predict", body: { model: reference, patients: [patient], explain: model.explains } };
  }

  function done(answer, { body }) {
    if (answer.model !== model.model) {
      return note("caution", "A new version of this model has gone live. ", button("Load it", refresh));
    }
    requestAnimationFrame(() => output.scrollIntoView({ block: "nearest" }));
    const empty = Object.keys(body.patients[0]).filter((name) => body.patients[0][name] === null);
    return riskOf(model, answer.predictions[0], empty);
  }

  /** The server writes its refusals of a value for programmers. */
  function reword(error) {
    if (error.code !== "bad_patients") return error;
    const errors = error.errors.map(({ column, detail }) => {
      const input = model.inputs.find(({ name }) => name === column);
      const field = fields.find(([name]) => name === column)?.[1];
      return { column, detail: (field && faultOf(input, field.read())) ?? withoutAdvice(detail) };
    });
    return new Refusal({ ...error, errors });
  }

  const form = task({
    fields: [
      grid(fields.map(([, field]) => field)),
      model.imputes && muted("Leave out what you do not know: it will be estimated."),
    ],
    action: "Calculate",
    beside: button("Clear", refresh),
    call,
    done,
    reword,
    output,
  });
  const placeholder = h(
    "p",
    { class: "placeholder" },
    "Enter the patient’s values, and press Calculate. They are not stored.",
  );
  return h("div", { class: "columns calculator" }, card(form), card(output, placeholder));
}

function fieldOf(model, input) {
  const common = { name: input.name, label: labelOf(model, input.name) };
  if (input.type === "number") {
    const hint = input.range && `From about ${span(input.range, exact)}`;
    return numberField({ ...common, hint, unit: input.unit && unitName(input.unit), signed: !(input.range?.[0] >= 0) });
  }
  if (input.type === "date") return textField({ ...common, type: "date" });
  const textOf = ({ level }) => (input.type === "binary" ? BINARY[level] : level);
  const choices = input.levels.map((level) => [level.value, textOf(level)]);
  const blank = model.imputes ? "Not known" : "Choose…";
  return input.has_unlisted_levels ? levelOrOther(common, choices, blank) : selectField({ ...common, choices, blank });
}

/** Levels that few patients had are not listed, but can be typed. */
function levelOrOther(common, choices, blank) {
  const select = selectField({ ...common, choices: [...choices, [OTHER, "Other…"]], blank });
  const typed = h("input", { type: "text", "aria-label": `${common.label}: other`, spellcheck: "false", hidden: true });
  select.control.addEventListener("input", () => (typed.hidden = select.read() !== OTHER));
  select.node.append(typed);
  return { ...select, read: () => (select.read() === OTHER ? typed.value.trim() || undefined : select.read()) };
}

/** Without the column's name, as the message stands at its field, and without an option that a calculator lacks. */
function withoutAdvice(detail) {
  return detail.replace(/^'.*?': /, "").replace(/,? or set `extrapolate`[^.]*/, "");
}

function faultOf(input, value) {
  if (value === undefined) return input.levels.length > 0 ? "Choose one." : "Enter a value.";
  if (input.has_unlisted_levels) return "The model does not know this value.";
  const isOutside = input.range && (value < input.range[0] || value > input.range[1]);
  return isOutside ? `This is too far outside ${span(input.range, exact)}. Check the value and its unit.` : undefined;
}
