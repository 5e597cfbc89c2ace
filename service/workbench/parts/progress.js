// A bar for work that is under way, with a button that cancels it.

import { h } from "../lib/dom.js";
import { button } from "./layout.js";

export function progress(text) {
  const stopping = new AbortController();
  const bar = h("progress", { "aria-label": text });
  const words = h("span", { role: "status" }, text);
  const cancel = button("Cancel", () => {
    words.textContent = "Cancelling…";
    stopping.abort();
  });
  // Before the first share and after the last, the bar only shows that something is happening.
  const onProgress = (share) => (share > 0 && share < 1 ? (bar.value = share) : bar.removeAttribute("value"));
  return { node: h("div", { class: "progress" }, words, bar, cancel), cancel, signal: stopping.signal, onProgress };
}
