// The pieces that every screen is laid out with.

import { curlOf } from "../lib/curl.js";
import { fill, h } from "../lib/dom.js";
import { address } from "../lib/visit.js";

export function heading(title, subtitle, ...actions) {
  return h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", { tabindex: -1 }, title), subtitle && h("p", { class: "muted" }, subtitle)),
    actions.length > 0 && row(actions),
  );
}

export const card = (...content) => h("section", { class: "card stack" }, content);
export const titled = (title, ...content) => card(h("h2", {}, title), content);
export const row = (...content) => h("div", { class: "row" }, content);
export const grid = (...content) => h("div", { class: "grid" }, content);
export const paragraph = (...content) => h("p", {}, content);
export const muted = (...content) => h("p", { class: "muted" }, content);
export const strong = (text) => h("strong", {}, text);
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const link = (parts, text, look) => h("a", { href: address(parts), class: look }, text);
export const button = (text, onclick, look) => h("button", { type: "button", class: look, onclick }, text);
export const waiting = (text) => h("p", { class: "waiting", role: "status" }, text);

/** `tone` is `good`, `info`, `caution` or `error`. */
export function note(tone, ...content) {
  return h("div", { class: `note ${tone}`, role: tone === "error" && "alert" }, content);
}

/** A section that stays shut until the user looks for it. */
export function folded(title, ...content) {
  return h("details", { class: "folded" }, h("summary", {}, title), h("div", { class: "stack" }, content));
}

/** Headline figures, each `{title, value, detail?, tone?}`. */
export function tiles(...figures) {
  const tile = ({ title, value, detail, tone }) =>
    h("div", { class: tone }, h("dt", {}, title), h("dd", { class: "value" }, value), detail && h("dd", {}, detail));
  return h("dl", { class: "tiles" }, figures.filter(Boolean).map(tile));
}

/** Each row's first cell names the row. On a phone, a row of more than two cells becomes a short list. */
export function table(caption, headers, rows) {
  const line = ([name, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, name),
      cells.map((cell, place) => h("td", { "data-header": headers[place + 1] }, cell && h("div", {}, cell))),
    );
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headers.map((header) => h("th", { scope: "col" }, header)),
    ),
  );
  const attributes = { class: headers.length > 2 && "many-columns", "aria-label": caption };
  return h("div", { class: "scrolling" }, h("table", attributes, head, h("tbody", {}, rows.map(line))));
}

/** A figure with its interval, or another remark, below it. */
export const qualified = (value, remark) => [h("span", { class: "figure" }, value), remark && h("small", {}, remark)];

/** The HTTP calls behind a step. `calls` is asked whenever the section opens or `refresh` is called. */
export function httpCalls(calls, title = "Show this page’s HTTP calls") {
  const command = h("pre", { tabindex: 0 });
  const refresh = () => node.open && fill(command, calls().map(curlOf).join("\n\n") || "Fill in the form first.");
  const node = h("details", { class: "http", ontoggle: refresh }, h("summary", {}, title), command);
  return { node, refresh };
}
