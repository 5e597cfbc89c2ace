// Dialogs, and the question before something that cannot be undone.

import { h, newId } from "../lib/dom.js";
import { currentVisit } from "../lib/visit.js";
import { button, paragraph } from "./layout.js";
import { task } from "./task.js";

/** `contentOf(close)` gives what the dialog holds. */
export function openDialog(title, contentOf) {
  const close = () => dialog.close();
  const id = newId();
  const content = h("div", { class: "stack" }, h("h2", { id }, title), contentOf(close));
  const dialog = h("dialog", { "aria-labelledby": id, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  currentVisit().addEventListener("abort", close);
  dialog.showModal();
  return dialog;
}

/** Make the call only once the user has agreed. Enter alone declines. */
export function askFirst({ title, consequence, action, call, done }) {
  const dialog = openDialog(title, (close) =>
    task({ fields: paragraph(consequence), action, call: () => call, done, beside: button("Cancel", close) }),
  );
  dialog.querySelector(".primary").classList.toggle("danger", call.method === "DELETE");
  dialog.querySelector("button[type=button]").focus();
}
