// One patient's risk: the figure, a picture of 100 patients, and what drives it.

import { h, styled } from "../lib/dom.js";
import { eventOf, labelOf, listed, percent, span } from "../lib/format.js";
import { muted, note, paragraph } from "./layout.js";

/** A contribution below this changes the odds by under 1%. */
const NEGLIGIBLE = 0.01;

/** `empty` names the fields that were left empty. */
export function riskOf(model, prediction, empty) {
  const { probability, lower, upper, label, extrapolated, imputed, explanation } = prediction;
  const interval = span([lower, upper], percent);
  const names = (columns) => listed(columns.map((column) => labelOf(model, column)));
  const side = label === model.event ? "above" : "not above";
  return [
    h(
      "div",
      { class: "risk" },
      h("h2", {}, `Chance of ${eventOf(model)}`),
      h("p", { class: "probability" }, percent(probability)),
      paragraph(
        interval
          ? `Likely between ${percent(lower)} and ${percent(upper)} (95% interval).`
          : "This model gives no interval.",
      ),
      muted(`That is ${side} the model’s threshold of ${percent(model.threshold)}.`),
    ),
    extrapolated &&
      note("caution", `Outside the range that the model learned from: ${names(extrapolated)}. The risk is less sure.`),
    imputed && note("caution", `Not given, and estimated from the other values: ${names(imputed)}.`),
    !imputed && empty.length > 0 && note("caution", `Left empty, and taken as not recorded: ${names(empty)}.`),
    hundredPatients(prediction),
    explanation && drivers(model, explanation.contributions),
  ];
}

function hundredPatients({ probability, lower, upper }) {
  const [affected, fewest, most] = [probability, lower ?? probability, upper ?? probability].map((share) =>
    Math.round(100 * share),
  );
  const person = (isAffected, isUnsure) =>
    h("span", { class: `person${isAffected ? " affected" : ""}${isUnsure ? " unsure" : ""}` });
  const people = Array.from({ length: 100 }, (_, place) => person(place < affected, place >= fewest && place < most));
  const number = { 0: "fewer than 1", 100: "more than 99" }[affected] ?? `about ${affected}`;
  const words = `Of 100 patients like this one, ${number} would have the event.`;
  const legend = h(
    "ul",
    { class: "legend" },
    h("li", {}, person(true, false), "Would have the event"),
    h("li", {}, person(false, false), "Would not"),
    most > fewest && h("li", {}, h("span", { class: "band" }), `Could be ${fewest} to ${most}`),
  );
  return h(
    "figure",
    { class: "stack" },
    h("figcaption", {}, words),
    h("div", { class: "crowd", role: "img", "aria-label": words }, people),
    legend,
  );
}

/** Inputs that act together have one contribution, which the server names `first:second`. */
function driverName(model, key) {
  const parts = key.split(":");
  const areInputs = parts.every((part) => model.inputs.some(({ name }) => name === part));
  return areInputs ? listed(parts.map((part) => labelOf(model, part))) : labelOf(model, key);
}

function drivers(model, contributions) {
  const sorted = Object.entries(contributions).sort(([, one], [, other]) => Math.abs(other) - Math.abs(one));
  if (sorted.length === 0) return null;
  // Bars share one scale, on which a small contribution looks small even if it is the largest.
  const longest = Math.max(Math.abs(sorted[0][1]), 1);
  function driver([column, size]) {
    const effect = Math.abs(size) < NEGLIGIBLE ? "neutral" : size > 0 ? "raises it" : "lowers it";
    const bar = styled(h("span", { class: size > 0 ? "up" : "down" }), {
      width: `${(50 * Math.abs(size)) / longest}%`,
    });
    return h(
      "li",
      {},
      h("span", {}, driverName(model, column)),
      h("span", { class: "track" }, bar),
      h("small", {}, effect),
    );
  }
  return h(
    "div",
    { class: "stack" },
    h("h3", {}, "What drives it"),
    h("ul", { class: "drivers" }, sorted.map(driver)),
    muted("Against the model’s average patient. These are associations: changing a value need not change the risk."),
  );
}
