// Ask for the key.

import { send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { keepKey } from "../lib/key.js";
import { FieldFault, textField } from "../parts/fields.js";
import { card, heading, note, row } from "../parts/layout.js";
import { clearMarks, explain, showAtFields } from "../parts/refusals.js";

const UNKNOWN = "This server does not know that key. Check that you copied all of it.";

export function signInScreen(signedIn) {
  const key = textField({
    type: "password",
    label: "Your key",
    hint: "You get it from whoever runs this server. It is kept only in this tab.",
    required: "Paste your key here.",
    check: (typed) => /[^ -~]/.test(typed) && UNKNOWN,
  });
  key.control.dataset.start = "";
  const status = h("div", { class: "stack" });
  const submit = h("button", { class: "primary" }, "Sign in");
  const form = h("form", { class: "stack", autocomplete: "off", onsubmit }, key, status, row(submit));

  async function onsubmit(event) {
    event.preventDefault();
    clearMarks(form);
    fill(status);
    try {
      keepKey(await checked(key.read()));
      signedIn();
    } catch (error) {
      if (!showAtFields(form, error)) fill(status, note("error", explain(error)));
    }
  }

  /** A key that may not list the models is still a key: it may be one for a calculator. */
  async function checked(typed) {
    await send({ path: "/models", query: { limit: 1 } }, { key: typed }).catch((refusal) => {
      if (refusal.status === 401) throw new FieldFault(key.node, UNKNOWN);
      if (refusal.status !== 403) throw refusal;
    });
    return typed;
  }

  const purpose = "Build a risk model from past patients, learn how far to trust it, and use it for new ones.";
  return h("div", { class: "narrow stack" }, heading("Sign in", purpose), card(form));
}
