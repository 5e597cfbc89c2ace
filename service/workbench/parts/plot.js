// The server's plots. An image cannot send the key, so each is fetched first.

import { path, read } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { blobAddress } from "../lib/visit.js";
import { button, muted, waiting } from "./layout.js";
import { explain } from "./refusals.js";

const SQUARE = ["roc", "calibration", "decision"];

export function plotCall(model, kind, query, format = "svg") {
  const accept = { svg: "image/svg+xml", png: "image/png" }[format];
  return {
    path: path`/models/${model.id}/plots/${kind}.${format}`,
    query,
    accept,
    saveAs: `${model.name}-${kind}.${format}`,
  };
}

/** `caption` says how to read the plot. */
export function plot(model, kind, query, title, caption) {
  const figure = h("figure", { class: SQUARE.includes(kind) ? "plot" : "plot wide" }, waiting(`Drawing: ${title}…`));
  const fail = (error) => fill(figure, muted(`${title} cannot be drawn. `, explain(error)));
  const picture = plotCall(model, kind, query, "png");
  const saving = button(
    "Save the picture",
    () => read(picture).then((png) => save(png, picture.saveAs), fail),
    "quiet",
  );
  const show = (svg) =>
    fill(figure, h("img", { src: blobAddress(svg), alt: title }), h("figcaption", {}, caption, " ", saving));
  read(plotCall(model, kind, query)).then(show, fail);
  return figure;
}

/** Hand bytes to the browser as a download. */
export function save(blob, name) {
  h("a", { href: blobAddress(blob), download: name }).click();
}
