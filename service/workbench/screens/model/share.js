// Hand a model over: a link to its calculator, a key for that link, and exports.

import { path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { address } from "../../lib/visit.js";
import { radioField, textField } from "../../parts/fields.js";
import { folded, muted, note, paragraph, titled } from "../../parts/layout.js";
import { save } from "../../parts/plot.js";
import { task } from "../../parts/task.js";

/** Each format's ending of a file's name, and its description. */
const FORMATS = {
  json: ["json", "For another clinlogit server", "The whole model, which that server imports as it is."],
  r: ["R", "R", "A function that needs no package."],
  sql: ["sql", "SQL", "One query, for SQLite and PostgreSQL."],
  pmml: ["pmml", "PMML", "For scoring engines and other statistics programs."],
};

export function shareTab(model) {
  const href = new URL(address(["calculator", model.name]), location.href).href;
  return h(
    "div",
    { class: "columns" },
    titled(
      "The calculator’s link",
      paragraph(h("a", { class: "copyable", href }, href)),
      muted("It always opens the live version. Whoever follows it needs a key, which is never part of the link."),
      folded("Make a key that only calculates", keyForm()),
    ),
    titled("Export", exportForm(model)),
  );
}

function keyForm() {
  const check = (name) => !/^\w[\w.@-]{0,63}$/.test(name) && "Use letters (a to z), digits, - and _, and no spaces.";
  const holder = textField({
    name: "name",
    label: "Who will hold it",
    hint: "Such as ward-7.",
    required: "Name the holder.",
    check,
  });
  return task({
    fields: [
      muted(
        "Such a key opens every model’s calculator, and no file or report. Only an administrator’s key can make one.",
      ),
      holder,
    ],
    action: "Make the key",
    working: "Making the key…",
    call: () => ({ path: "/keys", body: { name: holder.read(), scopes: ["predict"] } }),
    done: ({ key }) =>
      note("good", paragraph("Copy it now, as it is shown only once:"), h("code", { class: "copyable" }, key)),
  });
}

function exportForm(model) {
  const choices = Object.entries(FORMATS).map(([format, [, title, hint]]) => [format, title, hint]);
  const format = radioField({ name: "format", label: "Format", choices });
  const call = () => ({
    path: path`/models/${model.id}/export`,
    query: { format: format.read() },
    accept: "*/*",
    saveAs: `${model.name}-${model.version}.${FORMATS[format.read()][0]}`,
  });
  function done(content, { saveAs }) {
    save(content, saveAs);
    return note("good", `Saved as ${saveAs}, among your downloads.`);
  }
  return task({
    fields: [format, muted("An export holds no patient’s row.")],
    action: "Export",
    working: "Exporting…",
    call,
    done,
  });
}
