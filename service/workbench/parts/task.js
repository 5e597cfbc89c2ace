// A form that makes one call: it shows the call, its progress, the service's questions, and the result or refusal.
//
// A result never outlasts the values that it came from. Any change removes it, and a late answer is dropped.

import { send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { FieldFault } from "./fields.js";
import { httpCalls, note, row } from "./layout.js";
import { progress } from "./progress.js";
import { questionnaire } from "./questions.js";
import { clearMarks, explain, showAtFields } from "./refusals.js";

/**
 * `call()` reads the fields and gives the call. `done(answer, call)` gives what to show, in `output` if that is given.
 * `working` names long work, which locks the fields and can be cancelled. `reword(refusal)` may mend a refusal's words.
 */
export function task({ fields, action, call, done, working, output, reword, beside }) {
  const questions = questionnaire();
  const inputs = h("fieldset", { class: "stack" }, fields, questions);
  const submit = h("button", { class: "primary" }, action);
  const status = h("div", { class: "stack" });
  const result = output ?? h("div", { class: "stack", "aria-live": "polite" });
  const http = httpCalls(completeCalls, "Show the HTTP call");
  const attributes = { class: "stack", autocomplete: "off", novalidate: true, oninput: changed, onsubmit: submitted };
  const form = h("form", attributes, inputs, status, row(submit, beside), !output && result, http);
  let edition = 0;

  function completeCalls() {
    try {
      return [questions.answered(call())];
    } catch (error) {
      if (error instanceof FieldFault) return [];
      throw error;
    }
  }

  function reset() {
    edition += 1;
    fill(result);
    fill(status);
  }

  function changed(event) {
    reset();
    clearMarks(event.target.closest(".field") ?? form);
    if (!questions.node.contains(event.target)) questions.forget();
    http.refresh();
  }

  async function submitted(event) {
    event.preventDefault();
    reset();
    clearMarks(form);
    const sentEdition = edition;
    const isCurrent = () => edition === sentEdition && form.isConnected;
    try {
      const sent = questions.answered(call());
      const answer = await (working ? sendLocked(sent) : send(sent));
      const shown = isCurrent() && (await done(answer, sent));
      if (isCurrent()) fill(result, shown);
    } catch (error) {
      if (isCurrent()) refused(reword?.(error) ?? error);
    }
    http.refresh();
  }

  async function sendLocked(sent) {
    const running = progress(working);
    fill(status, running);
    running.cancel.focus();
    inputs.disabled = submit.disabled = true;
    try {
      return await send(sent, running);
    } finally {
      const hadFocus = document.activeElement === running.cancel;
      inputs.disabled = submit.disabled = false;
      if (hadFocus) submit.focus();
      fill(status);
    }
  }

  function refused(error) {
    if (questions.ask(error.questions ?? [])) questions.node.focus();
    else if (!showAtFields(form, error))
      fill(status, note(error.name === "AbortError" ? "info" : "error", explain(error)));
  }

  return form;
}
