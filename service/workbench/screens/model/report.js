// The model's report, to read here, print or pass on.

import { path, read } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { blobAddress } from "../../lib/visit.js";
import { card, httpCalls, muted, note, row, waiting } from "../../parts/layout.js";
import { explain } from "../../parts/refusals.js";

export function reportTab(model) {
  const call = { path: path`/models/${model.id}/report`, accept: "text/html", saveAs: `${model.name}-report.html` };
  const holder = card(waiting("Writing the report. This can take a little while…"));
  function show(page) {
    const href = blobAddress(page);
    fill(
      holder,
      row(
        h("a", { class: "button primary", href, target: "_blank" }, "Open it in a tab, to read or print"),
        h("a", { class: "button", href, download: call.saveAs }, "Save it"),
      ),
      muted("It is one file, and holds no patient’s row. Read it before you pass it on."),
      h("iframe", { class: "report", src: href, title: "The report", sandbox: "" }),
    );
  }
  read(call).then(show, (error) => fill(holder, note("error", explain(error))));
  return [holder, httpCalls(() => [call])];
}
