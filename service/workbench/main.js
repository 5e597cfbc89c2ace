// Show the screen that the address names. An address holds only ids and model names.

import { h } from "./lib/dom.js";
import { currentKey, forgetKey } from "./lib/key.js";
import { startVisit } from "./lib/visit.js";
import { card, heading, link, note, waiting } from "./parts/layout.js";
import { explain } from "./parts/refusals.js";
import { buildScreen, newVersionScreen } from "./screens/build.js";
import { calculatorScreen } from "./screens/calculator.js";
import { fileScreen } from "./screens/file.js";
import { homeScreen } from "./screens/home.js";
import { importScreen } from "./screens/import.js";
import { modelScreen } from "./screens/model/frame.js";
import { planScreen } from "./screens/plan.js";
import { signInScreen } from "./screens/sign-in.js";

const SCREENS = new Map([
  ["", homeScreen],
  ["files", fileScreen],
  ["build", buildScreen],
  ["new-version", newVersionScreen],
  ["models", modelScreen],
  ["calculator", calculatorScreen],
  ["import", importScreen],
  ["plan", planScreen],
]);

const main = document.getElementById("screen");
const signOut = document.getElementById("sign-out");

async function show() {
  const visit = startVisit();
  const [name, ...parts] = location.hash.slice(2).split("/");
  document.getElementById("menu").hidden = !currentKey() || name === "calculator";
  signOut.hidden = !currentKey();
  main.replaceChildren(waiting("Loading…"));
  const content = await contentOf(name, parts);
  if (visit.aborted) return;
  main.replaceChildren(h("div", { class: "stack" }, content));
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · clinlogit`;
  (main.querySelector("[data-start]") ?? title).focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function contentOf(name, parts) {
  if (!currentKey()) return signInScreen(show);
  if (!SCREENS.has(name)) return failure("There is no such page.");
  try {
    return await SCREENS.get(name)(...parts.map(decodeURIComponent));
  } catch (error) {
    return failure(explain(error));
  }
}

function failure(words) {
  return [heading("This page cannot be shown"), card(note("error", words), link([], "Back to the start"))];
}

signOut.addEventListener("click", () => {
  forgetKey();
  location.reload(); // Which also drops all that the page holds in memory.
});
addEventListener("hashchange", show);
show();
