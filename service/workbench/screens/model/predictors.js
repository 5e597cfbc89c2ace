// What the model has learned about each predictor.

import { path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { figure, labelOf, listed, pValue, ratio, span } from "../../lib/format.js";
import { selectField } from "../../parts/fields.js";
import { grid, httpCalls, muted, paragraph, qualified, table, titled } from "../../parts/layout.js";
import { plot, plotCall } from "../../parts/plot.js";

export function predictorsTab(model) {
  const dropped = model.selection?.map((step) => labelOf(model, step.removed)) ?? [];
  const hasAny = model.predictors.length > 0;
  return [
    hasAny && [oddsRatios(model), riskCurve(model)],
    titled(
      "The equation",
      !hasAny && paragraph("The model has no predictor, so it gives everyone the same risk."),
      dropped.length > 0 && paragraph(`Selection dropped ${listed(dropped)}.`),
      coefficients(model),
      muted(
        "An odds ratio here is for one unit, or against the first category. A curve’s terms mean little one by one.",
      ),
    ),
    httpCalls(() => [{ path: path`/models/${model.id}` }, plotCall(model, "forest")]),
  ];
}

function oddsRatios(model) {
  const caption = "These are associations, and need not be causes.";
  return titled("Which way each one points", plot(model, "forest", {}, "Odds ratios", caption));
}

function riskCurve(model) {
  const drawable = model.inputs.filter((input) => input.levels || input.range || input.fences);
  if (drawable.length === 0) return null;
  const choices = drawable.map(({ name }) => [name, labelOf(model, name)]);
  const predictor = selectField({ label: "Predictor", choices });
  const holder = h("div");
  const caption = "The other predictors are held at typical values.";
  const draw = () =>
    fill(
      holder,
      plot(model, "curve", { x: predictor.read(), patients: false }, "The risk over one predictor", caption),
    );
  predictor.control.addEventListener("input", draw);
  draw();
  return titled("How the risk changes", grid(predictor), holder);
}

function coefficients(model) {
  const rows = model.coefficients.map((term) => [
    labelOf(model, term.term),
    qualified(figure(term.estimate), span([term.lower, term.upper], figure)),
    term.term === "(Intercept)"
      ? ""
      : qualified(ratio(term.odds_ratio), span([term.odds_ratio_lower, term.odds_ratio_upper], ratio)),
    pValue(term.p_value),
  ]);
  return table("Coefficients", ["Term", "Coefficient", "Odds ratio", "p"], rows);
}
