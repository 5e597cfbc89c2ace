// Test a model on another file or on its own, read past tests, and recalibrate it.

import { path, read } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { counted, fileName, moment, span } from "../../lib/format.js";
import { stated } from "../../lib/objects.js";
import { go } from "../../lib/visit.js";
import { askFirst } from "../../parts/dialog.js";
import { columnField, radioField, shownWhen } from "../../parts/fields.js";
import { button, httpCalls, link, muted, paragraph, row, strong, titled } from "../../parts/layout.js";
import { columnsOf, listFiles, otherFile } from "../../parts/other-file.js";
import {
  CURVES,
  MEASURES,
  METHODS,
  allMeasures,
  byGroup,
  curves,
  headline,
  inWords,
  rowsLeftOut,
} from "../../parts/performance.js";
import { plot } from "../../parts/plot.js";
import { cautions } from "../../parts/refusals.js";
import { task } from "../../parts/task.js";
import { evaluationCall, listEvaluations, openAndTest } from "./trust.js";

export async function validateTab(model, _versions, evaluationId) {
  const files = await listFiles();
  const describe = ({ method, dataset }) =>
    `${METHODS[method]}: ${files.filter(({ id }) => id === dataset).map(fileName)[0] ?? "a deleted file"}`;
  if (evaluationId) return result(model, await read(evaluationCall({ id: evaluationId })), describe);

  const entry = (test) =>
    h(
      "li",
      {},
      link(
        ["models", model.id, "validate", test.id],
        [strong(describe(test)), h("small", {}, moment(test.created_at))],
      ),
    );
  const ownColumns = await columnsOf(files.find(({ id }) => id === model.dataset)?.id);
  const past = (await listEvaluations(model)).map(entry);
  return h(
    "div",
    { class: "columns" },
    titled("Test the model", testForm(model, files, ownColumns)),
    h(
      "div",
      { class: "stack" },
      titled("Tests so far", past.length > 0 ? h("ul", { class: "entries" }, past) : muted("None yet.")),
      titled("Recalibrate", recalibrationForm(model, files)),
    ),
  );
}

function testForm(model, files, columns) {
  const onOwnFile = [
    ["centres", "Centre by centre", "Build without one centre, and test on it, for each in turn."],
    ["kfold", "By cross-validation", "On the file that it was built from."],
    ["loocv", "By leaving one out", "Each of its patients in turn. This can take long."],
    ["bootstrap", "By the bootstrap", "On that file too. It says how optimistic the model’s own figures are."],
  ];
  const choices = [
    ["external", "On another file", "The strongest test: patients from another place or time."],
    ...(columns.length > 0 ? onOwnFile : []),
  ];
  const method = radioField({ name: "method", label: "How", choices });
  const is = (name) => () => method.read() === name;
  const holdsOut = () => ["kfold", "loocv"].includes(method.read());
  const file = otherFile(files, { judged: model });
  const centre = columnField({
    name: "centre",
    label: "Column that names the centre",
    blank: "Choose…",
    required: "Choose a column.",
    columns,
  });
  const groups = {
    name: "subgroups",
    label: "Also by the groups of",
    hint: "To see whether it serves some patients worse.",
  };
  const [ownGroups, otherGroups] = [columnField({ ...groups, columns }), columnField(groups)];
  file.onColumns(otherGroups.offer);
  const withCurves = (subgroup) => ({ include: CURVES, subgroups: subgroup.read() && [subgroup.read()] });

  function call() {
    const body = {
      model: model.id,
      method: method.read(),
      ...(is("external")() && { ...file.read(), ...withCurves(otherGroups) }),
      ...(is("centres")() && { centre: centre.read(), include: CURVES }),
      ...(holdsOut() && withCurves(ownGroups)),
    };
    return { path: "/evaluate", body: stated(body), job: true };
  }

  return task({
    fields: [
      method,
      shownWhen(method, is("external"), file, otherGroups),
      shownWhen(method, is("centres"), centre),
      shownWhen(method, holdsOut, ownGroups),
    ],
    action: "Run the test",
    working: "Testing the model…",
    call,
    done: (evaluation) => go("models", model.id, "validate", evaluation.id),
  });
}

function recalibrationForm(model, files) {
  const file = otherFile(files, { judged: model, label: "File of the new population" });
  const method = radioField({
    name: "method",
    label: "Adjust",
    choices: [
      ["intercept", "The overall level of the risks"],
      ["intercept_slope", "Their level and their spread"],
    ],
  });
  return task({
    fields: [
      muted(
        "If it ranks your patients well, but its risks are too high or too low for them. This makes a new version.",
      ),
      file,
      method,
    ],
    action: "Recalibrate",
    working: "Recalibrating…",
    call: () => ({
      path: path`/models/${model.id}/recalibrate`,
      body: { ...file.read(), method: method.read() },
      job: true,
    }),
    done: openAndTest,
  });
}

function result(model, evaluation, describe) {
  const { n_rows, n_events, centres, subgroups = {}, created_at } = evaluation;
  const pictures = curves(model, evaluation);
  return [
    titled(
      describe(evaluation),
      muted(`${counted(n_rows, "row")} with ${counted(n_events, "event")} · ${moment(created_at)}`),
      headline(evaluation),
      cautions(evaluation.warnings),
      inWords(evaluation, evaluation.threshold),
      newCentre(evaluation.prediction_intervals),
      rowsLeftOut(evaluation.flow),
      allMeasures(evaluation),
    ),
    centres &&
      titled(
        "By centre",
        plot(
          model,
          "centres",
          { evaluation: evaluation.id },
          "The AUC in each centre",
          "The more the centres agree, the better the model travels.",
        ),
        byGroup("Centre", centres, (group) => group.centre),
      ),
    Object.entries(subgroups).map(([column, groups]) =>
      titled(
        `By ${column}`,
        byGroup(column, groups, (group) => group.level ?? "Missing"),
      ),
    ),
    pictures && titled("In pictures", pictures),
    row(
      link(["models", model.id, "validate"], "All tests", "button"),
      button("Delete this test", () => askToDelete(model, evaluation)),
    ),
    httpCalls(() => [evaluationCall(evaluation)]),
  ];
}

function newCentre(intervals = {}) {
  const known = Object.entries(intervals).filter(([name, pair]) => pair && name !== "calibration_intercept");
  const ranges = known.map(([name, pair]) => `${MEASURES[name][0]} of ${span(pair)}`);
  return ranges.length > 0 && paragraph(strong("In a new centre. "), `Expect: ${ranges.join("; ")}.`);
}

function askToDelete(model, evaluation) {
  askFirst({
    title: "Delete this test?",
    consequence: "Its results also leave the report. The model and the file stay.",
    action: "Delete the test",
    call: { method: "DELETE", ...evaluationCall(evaluation) },
    done: () => go("models", model.id, "validate"),
  });
}
