// The service's questions about a request, answered by clicking.

import { h } from "../lib/dom.js";
import { merged } from "../lib/objects.js";
import { radioField } from "./fields.js";
import { muted } from "./layout.js";
import { plain } from "./refusals.js";

/** The answers stand in for the sentences that tell a programmer what to send. Advice that no answer gives stays. */
function withoutRemedies(detail) {
  const isRemedy = (sentence) => /`|\w=\w/.test(sentence) && !/`(derive|follow_up)`/.test(sentence);
  const [first, ...rest] = detail.split(/(?<=[.?]) (?=[A-Z])/);
  return [first, ...rest.filter((sentence) => !isRemedy(sentence))].join(" ");
}

export function questionnaire() {
  const asked = new Map();
  const list = h("div", { class: "stack" });
  const node = h(
    "section",
    { class: "questions stack", tabindex: -1, hidden: true },
    h("h3", {}, "Only you can settle this"),
    muted("The likeliest answer comes first. Check each one, then go on."),
    list,
  );

  /** Add those that are new. False if there is none, for then answering does not help. */
  function ask(questions) {
    const keyOf = (question) => JSON.stringify([question.code, question.column, question.detail]);
    const fresh = questions.filter((question) => question.answers.length > 0 && !asked.has(keyOf(question)));
    for (const question of fresh) {
      const choices = question.answers.map((answer) => [answer.set, plain(answer.label)]);
      // A lone answer is not the likeliest of several: it is the user's consent to go on.
      const required = choices.length === 1 && "Choose this if it is right. If not, change the form above.";
      asked.set(keyOf(question), radioField({ label: plain(withoutRemedies(question.detail)), choices, required }));
      list.append(asked.get(keyOf(question)).node);
    }
    node.hidden = asked.size === 0;
    return fresh.length > 0;
  }

  function forget() {
    asked.clear();
    list.replaceChildren();
    node.hidden = true;
  }

  /** The call with the chosen answers. An upload takes them in its query. */
  function answered(call) {
    if (asked.size === 0) return call;
    const part = call.file ? "query" : "body";
    return { ...call, [part]: [...asked.values()].map((field) => field.read()).reduce(merged, call[part]) };
  }

  return { node, ask, forget, answered };
}
