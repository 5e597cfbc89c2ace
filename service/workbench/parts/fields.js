// Form fields. Each is `{node, control, read}`, and `read` gives undefined for one that is left empty.
//
// `name` is the request's field, by which a refusal finds its place in the form.

import { fill, h, newId } from "../lib/dom.js";
import { button } from "./layout.js";

/** A field's content cannot be sent. */
export class FieldFault extends Error {
  constructor(node, message) {
    super(message);
    this.node = node;
  }
}

function field(control, value, { label, hint, name, required, unit }) {
  control.id = newId();
  const help = hint && h("small", { id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  const suffix = unit && h("span", { id: newId() }, unit);
  if (suffix) control.setAttribute("aria-describedby", `${suffix.id} ${help?.id ?? ""}`);
  const node = h(
    "div",
    { class: "field", "data-field": name },
    h("label", { for: control.id }, label),
    suffix ? h("div", { class: "with-unit" }, control, suffix) : control,
    help,
  );
  function read() {
    const found = value(node);
    if (required && found === undefined) throw new FieldFault(node, required);
    return found;
  }
  return { node, control, read };
}

/** `required` is what to say when the field is empty. `check` gives what is wrong with a text, if anything. */
export function textField({ value, placeholder, type = "text", check, ...options }) {
  const control = h("input", { type, value, placeholder, spellcheck: "false", autocapitalize: "off" });
  function text(node) {
    const typed = control.value.trim() || undefined;
    const fault = typed && check?.(typed);
    if (fault) throw new FieldFault(node, fault);
    return typed;
  }
  return field(control, text, options);
}

/** A decimal comma is taken, except where it could separate thousands. `signed` keeps the minus key on a phone. */
export function numberField({ value, signed, ...options }) {
  const control = h("input", { type: "text", value, inputmode: !signed && "decimal" });
  function number(node) {
    const typed = control.value.trim().replace("−", "-");
    if (!typed) return undefined;
    if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(typed)) {
      throw new FieldFault(node, `Write ${typed.replace(",", "")} or ${typed.replace(",", ".")}, whichever you mean.`);
    }
    if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?$/i.test(typed)) throw new FieldFault(node, "Enter a number.");
    return Number(typed.replace(",", "."));
  }
  return field(control, number, options);
}

/** Typed as a percentage, and read as a share. */
export function percentField({ value, ...options }) {
  const tidy = (number) => Number(number.toPrecision(12));
  const typed = numberField({ ...options, value: value == null ? null : tidy(100 * value), unit: "%" });
  function read() {
    const number = typed.read();
    if (number < 0 || number > 100) throw new FieldFault(typed.node, "Enter a percentage from 0 to 100.");
    return number === undefined ? undefined : tidy(number / 100);
  }
  return { ...typed, read };
}

/**
 * `choices` are `[value, text]`, with values of any type. `blank` names a first choice that stands for none.
 * `offer` replaces the choices, and `peek` reads the value without insisting on one.
 */
export function selectField({ choices, value, blank, ...options }) {
  const control = h("select");
  let values;
  function offer(offered, chosen) {
    const all = blank ? [[undefined, blank], ...offered] : offered;
    values = all.map(([one]) => one);
    fill(
      control,
      all.map(([, text]) => h("option", {}, text)),
    );
    control.selectedIndex = Math.max(values.indexOf(chosen), 0);
  }
  offer(choices, value);
  const peek = () => values[control.selectedIndex];
  return { ...field(control, peek, options), offer, peek };
}

/** A choice among columns, which lasts through `offer` if its column does. */
export function columnField({ columns = [], ...options }) {
  const choicesOf = (names) => names.map((name) => [name, name]);
  const select = selectField({ blank: "None", choices: choicesOf(columns), ...options });
  return { ...select, offer: (names) => select.offer(choicesOf(names), select.peek()) };
}

export function fileField({ accept, ...options }) {
  const control = h("input", { type: "file", accept });
  return field(control, () => control.files[0], { required: "Choose a file.", ...options });
}

function tick(attributes, label, hint) {
  const control = h("input", attributes);
  return { control, node: h("label", { class: "tick" }, control, h("span", {}, label, hint && h("small", {}, hint))) };
}

export function checkField({ label, hint, checked = false }) {
  const box = tick({ type: "checkbox", checked }, label, hint);
  return { ...box, read: () => box.control.checked };
}

/** `choices` are `[value, text, hint?]`. With `required`, none is chosen at first. */
export function radioField({ label, choices, value = choices[0][0], name, required }) {
  const group = newId();
  const radios = choices.map(([one, text, hint]) =>
    tick({ type: "radio", name: group, checked: !required && one === value }, text, hint),
  );
  const node = h("fieldset", { class: "field", "data-field": name }, h("legend", {}, label), radios);
  function read() {
    const chosen = radios.findIndex((radio) => radio.control.checked);
    if (chosen < 0) throw new FieldFault(node, required);
    return choices[chosen][0];
  }
  return { node, read };
}

/** Rows that the user adds and removes. `fieldsOf(values)` gives a row's fields, and `read` a list for each row. */
export function rowsField({ label, hint, name, add, fieldsOf, values = [] }) {
  const rows = new Set();
  const list = h("div", { class: "stack" });
  const adding = button(add, () => append([])[0].control.focus());
  const node = h(
    "fieldset",
    { class: "field", "data-field": name },
    h("legend", {}, label),
    hint && h("small", {}, hint),
    list,
    adding,
  );
  const announce = () => node.dispatchEvent(new Event("input", { bubbles: true }));
  function append(initial) {
    const fields = fieldsOf(initial);
    const line = h("div", { class: "line" }, fields, button("Remove", remove, "quiet"));
    function remove() {
      rows.delete(fields);
      line.remove();
      adding.focus();
      announce();
    }
    rows.add(fields);
    list.append(line);
    announce();
    return fields;
  }
  values.forEach(append);
  return { node, read: () => [...rows].map((fields) => fields.map((one) => one.read())) };
}

/** What an object's fields hold, under the same keys. */
export function valuesOf(fields) {
  return Object.fromEntries(Object.entries(fields).map(([name, one]) => [name, one.read()]));
}

/** Show `content` only while `isWanted()`, which is asked again whenever the field `trigger` changes. */
export function shownWhen(trigger, isWanted, ...content) {
  const node = h("div", { class: "stack", hidden: !isWanted() }, content);
  trigger.node.addEventListener("input", () => (node.hidden = !isWanted()));
  return node;
}
