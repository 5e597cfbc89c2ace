// A model's versions: which is live, and how to make, revise and delete one.

import { path } from "../../lib/api.js";
import { moment } from "../../lib/format.js";
import { own, stated } from "../../lib/objects.js";
import { go, refresh } from "../../lib/visit.js";
import { askFirst, openDialog } from "../../parts/dialog.js";
import { checkField, textField } from "../../parts/fields.js";
import { badge, button, folded, grid, link, muted, paragraph, row, table, titled } from "../../parts/layout.js";
import { thresholdField } from "../../parts/study-fields.js";
import { task } from "../../parts/task.js";
import { comparisonForm } from "./compare.js";
import { openAndTest } from "./trust.js";

export async function versionsTab(model, versions) {
  const rows = versions.map((version) => [
    version.id === model.id
      ? `Version ${version.version} (this one)`
      : link(["models", version.id], `Version ${version.version}`),
    moment(version.created_at),
    version.live ? badge("Live", "good") : button("Make it live", () => askToPromote(version)),
  ]);
  return [
    titled(
      "Versions",
      muted(
        "A version never changes. The live one answers the calculator’s link, and programs that use the model’s name.",
      ),
      table("Versions", ["Version", "Made", "State"], rows),
      row(
        model.origin === "trained" && model.dataset && link(["new-version", model.id], "Build a new version", "button"),
        button(`Delete version ${model.version}`, () => askToDelete(model, versions)),
      ),
    ),
    titled("Compare", await comparisonForm(model)),
    titled("Change the threshold or the labels", revisionForm(model)),
  ];
}

function revisionForm(model) {
  const threshold = thresholdField(model.threshold);
  const columns = [...new Set([model.outcome, ...model.inputs.map(({ name }) => name), ...model.predictors])];
  const labels = columns.map((name) => [
    name,
    textField({ name: `labels.${name}`, label: name, value: own(model.labels, name) }),
  ]);
  function call() {
    const typed = stated(Object.fromEntries(labels.map(([name, field]) => [name, field.read()])));
    return { path: path`/models/${model.id}/revise`, body: stated({ threshold: threshold.read(), labels: typed }) };
  }
  return task({
    fields: [
      muted("This makes a new version with the same risks."),
      grid(threshold),
      folded("Labels for readers", grid(labels.map(([, field]) => field))),
    ],
    action: "Save as a new version",
    working: "Saving…",
    call,
    done: openAndTest,
  });
}

function askToPromote(version) {
  const confirm = checkField({ label: "Make it live all the same" });
  confirm.node.hidden = true;
  function reword(error) {
    if (error.code !== "meaning_changes") return error;
    confirm.node.hidden = false;
    return Object.assign(error, { detail: error.detail.replace("Send `confirm: true`.", "Tell its users first.") });
  }
  openDialog(`Make version ${version.version} live?`, (close) =>
    task({
      fields: [
        paragraph("The calculator’s link and all programs that use this model’s name will get its risks at once."),
        confirm,
      ],
      action: "Make it live",
      call: () => ({
        method: "PUT",
        path: path`/models/${version.name}/live`,
        body: stated({ version: version.version, confirm: confirm.read() || null }),
      }),
      done: refresh,
      beside: button("Cancel", close),
      reword,
    }),
  );
}

function askToDelete(model, versions) {
  askFirst({
    title: `Delete version ${model.version} of ${model.name}?`,
    consequence:
      "It is erased for good, with its tests and its stored predictions. Whatever uses it will stop working.",
    action: "Delete the version",
    call: { method: "DELETE", path: path`/models/${model.id}` },
    done: () => (versions.length > 1 ? go("models", model.name, "versions") : go()),
  });
}
