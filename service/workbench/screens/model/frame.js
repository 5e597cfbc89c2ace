// A model's page: its name, its versions, and the tabs.

import { path, read, readAll } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { day, eventOf } from "../../lib/format.js";
import { address } from "../../lib/visit.js";
import { badge, card, heading, link, note } from "../../parts/layout.js";
import { explain } from "../../parts/refusals.js";
import { calculator, inputsOf } from "../calculator.js";
import { monitoringTab } from "./monitoring.js";
import { predictorsTab } from "./predictors.js";
import { reportTab } from "./report.js";
import { scoreTab } from "./score.js";
import { shareTab } from "./share.js";
import { trustTab } from "./trust.js";
import { validateTab } from "./validate.js";
import { versionsTab } from "./versions.js";

/** A tab is a function of the model, all its versions, and the rest of the address. */
const TABS = new Map([
  ["trust", ["Trust", trustTab]],
  ["predictors", ["Predictors", predictorsTab]],
  ["validate", ["Validate", validateTab]],
  ["calculator", ["Calculator", async (model) => calculator(await inputsOf(model.id), model.id)]],
  ["score", ["Score a file", scoreTab]],
  ["monitoring", ["Monitoring", monitoringTab]],
  ["report", ["Report", reportTab]],
  ["share", ["Share", shareTab]],
  ["versions", ["Versions", versionsTab]],
]);

export async function modelScreen(reference, wanted, ...rest) {
  const model = await read({ path: path`/models/${reference}` });
  const versions = await readAll({ path: "/models", query: { name: model.name } });
  const current = TABS.has(wanted) ? wanted : "trust";
  const tab = ([name, [title]]) => {
    const isCurrent = name === current;
    const href = address(["models", model.id, name]);
    return h(
      "a",
      { href, "aria-current": isCurrent && "page", "data-start": isCurrent && wanted !== undefined },
      title,
    );
  };
  const live = versions.find((version) => version.live);
  const state = model.live ? badge("Live", "good") : badge("Not live");
  return [
    heading(
      [model.name, " ", state],
      `The chance of ${eventOf(model)} · version ${model.version} of ${day(model.created_at)}`,
    ),
    h("nav", { class: "tabs", "aria-label": "This model" }, [...TABS].map(tab)),
    !model.live &&
      current !== "versions" &&
      note(
        "info",
        `The calculator’s link and other programs still use version ${live.version}. `,
        link(["models", model.id, "versions"], "Compare them, or make this one live"),
      ),
    await contentOf(TABS.get(current)[1], model, versions, ...rest),
  ];
}

async function contentOf(tab, ...given) {
  try {
    return await tab(...given);
  } catch (error) {
    return card(note("error", explain(error)));
  }
}
