// How many patients a planned model needs.

import { count } from "../lib/format.js";
import { numberField, percentField } from "../parts/fields.js";
import { card, grid, heading, muted, tiles } from "../parts/layout.js";
import { task } from "../parts/task.js";

export function planScreen() {
  const parameters = numberField({
    name: "parameters",
    label: "Terms that you will consider",
    hint: "A measurement counts 1, a curve 2 or 3, and a category one less than its number of levels.",
    required: "Enter their number.",
  });
  const prevalence = percentField({
    name: "prevalence",
    label: "Patients who have the event",
    required: "Enter their share.",
  });
  const auc = numberField({
    name: "auc",
    label: "AUC that you expect",
    hint: "Such as 0.75, from earlier models of this outcome.",
  });
  const form = task({
    fields: grid(parameters, prevalence, auc),
    action: "Work it out",
    call: () => ({
      path: "/sample-size",
      body: { parameters: parameters.read(), prevalence: prevalence.read(), auc: auc.read() },
    }),
    done: ({ required, events }) => [
      tiles(
        { title: "Patients needed", value: count(required) },
        { title: "Of whom have the event", value: count(events) },
      ),
      muted(
        "By Riley’s criteria: enough that the model overfits little, and that the overall risk is estimated closely.",
      ),
    ],
  });
  return [heading("Plan a study", "How many patients does a new model need?"), card(form)];
}
