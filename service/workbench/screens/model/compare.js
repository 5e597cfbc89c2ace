// Compare two models on the same patients.

import { readAll } from "../../lib/api.js";
import { counted, fixed, pValue, span, versionName } from "../../lib/format.js";
import { selectField } from "../../parts/fields.js";
import { grid, muted, note, paragraph, qualified, strong, table } from "../../parts/layout.js";
import { listFiles, otherFile } from "../../parts/other-file.js";
import { MEASURES, pairedCurves } from "../../parts/performance.js";
import { cautions } from "../../parts/refusals.js";
import { task } from "../../parts/task.js";

const precise = (value) => fixed(value, 3);

export async function comparisonForm(model) {
  const [models, files] = await Promise.all([readAll({ path: "/models" }), listFiles()]);
  const others = models.filter(({ id }) => id !== model.id);
  if (others.length === 0) return muted("Once there is a second version or model, you can compare the two here.");
  const siblings = others.filter(({ name }) => name === model.name);
  const rival = selectField({
    name: "models",
    label: "Compare this version with",
    choices: [...new Set([...siblings, ...others])].map(({ id, live }) => [
      id,
      versionName(id) + (live ? " (live)" : ""),
    ]),
    value: siblings.find(({ live }) => live)?.id,
  });
  const file = otherFile(files, {
    judged: model,
    label: "On the patients of",
    blank: "The file that both were built from",
    required: false,
  });
  return task({
    fields: [grid(rival), file],
    action: "Compare",
    working: "Comparing…",
    call: () => ({ path: "/compare", body: { models: [rival.read(), model.id], ...file.read() }, job: true }),
    done: (result, { body }) => [comparison(result), pictures(body)],
  });
}

function comparison({ models: [other, own], difference, n_rows, likelihood_ratio, warnings = [] }) {
  const rows = Object.entries(difference).map(([name, gap]) => [
    qualified(MEASURES[name][0], name === "auc" ? "Higher is better" : "Lower is better"),
    precise(other.metrics[name]),
    precise(own.metrics[name]),
    qualified(precise(gap?.estimate), span([gap?.lower, gap?.upper], precise)),
  ]);
  return [
    note("info", strong(verdict(difference)), ` Both were judged on the same ${counted(n_rows, "row")}.`),
    table("Comparison", ["Measure", "The other", "This version", "Difference"], rows),
    likelihood_ratio &&
      paragraph(
        "One model contains the other. ",
        `The likelihood-ratio test of the added terms has a p-value of ${pValue(likelihood_ratio.p_value)}.`,
      ),
    cautions(warnings),
  ];
}

/** A plot's options go in its address. Formulas and answers may quote a patient, so with those there is no plot. */
function pictures({ models: [first, versus], dataset, ...preparation }) {
  const model = { id: first, name: "comparison" };
  return Object.keys(preparation).length === 0 && pairedCurves(model, { versus, dataset });
}

/** A difference counts only if its whole interval lies on one side of zero. */
function verdict({ auc, brier }) {
  const ranking = auc?.lower > 0 ? "ranks patients better" : auc?.upper < 0 ? "ranks patients worse" : null;
  const risks = brier?.upper < 0 ? "gives more accurate risks" : brier?.lower > 0 ? "gives less accurate risks" : null;
  const findings = [ranking, risks].filter(Boolean);
  return findings.length > 0 ? `This version ${findings.join(", and ")}.` : "Neither is clearly better.";
}
