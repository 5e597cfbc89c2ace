// Give every row of a file its risk, as a spreadsheet.

import { h } from "../../lib/dom.js";
import { listed } from "../../lib/format.js";
import { stated } from "../../lib/objects.js";
import { columnField } from "../../parts/fields.js";
import { button, muted, note, table, titled } from "../../parts/layout.js";
import { listFiles, otherFile } from "../../parts/other-file.js";
import { save } from "../../parts/plot.js";
import { task } from "../../parts/task.js";

const RESULT_COLUMNS = [
  ["row", "The row’s number in your file"],
  ["probability", "The risk, from 0 to 1"],
  ["lower, upper", "Its 95% interval"],
  ["label", "The outcome that the threshold points to"],
  ["extrapolated", "Values outside the range that the model learned from"],
  ["imputed", "Values that were missing, and were estimated"],
  ["error", "Why a row has no risk"],
];

export async function scoreTab(model) {
  const file = otherFile(await listFiles());
  const identifier = columnField({
    name: "id_column",
    label: "Column to copy beside each risk",
    hint: "Such as the patient’s number.",
  });
  file.onColumns(identifier.offer);
  const saveAs = `${model.name}-risks.csv`;
  const form = task({
    fields: [muted(`The file needs the columns ${listed(model.inputs.map(({ name }) => name))}.`), file, identifier],
    action: "Score the file",
    working: "Scoring the file…",
    call: () => ({
      path: "/predict",
      body: stated({ model: model.id, ...file.read(), id_column: identifier.read() }),
      accept: "text/csv",
      saveAs,
    }),
    done(csv) {
      save(csv, saveAs);
      return note(
        "good",
        `Saved as ${saveAs}, among your downloads. `,
        button("Save it again", () => save(csv, saveAs), "quiet"),
      );
    },
  });
  const legend = table("Columns of the result", ["Column", "Holds"], RESULT_COLUMNS);
  return h("div", { class: "columns" }, titled("Score a file", form), titled("What you get", legend));
}
