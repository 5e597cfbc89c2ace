// One file: how it was read, and what each column holds.

import { path, read } from "../lib/api.js";
import { count, counted, figure, fileName, listed, moment, span } from "../lib/format.js";
import { go } from "../lib/visit.js";
import { askFirst } from "../parts/dialog.js";
import {
  badge,
  button,
  heading,
  httpCalls,
  link,
  muted,
  paragraph,
  qualified,
  table,
  titled,
} from "../parts/layout.js";
import { cautions } from "../parts/refusals.js";

const FORMATS = {
  delimited: "text",
  aligned: "text in aligned columns",
  workbook: "a workbook",
  spss: "an SPSS file",
  stata: "a Stata file",
  sas: "a SAS file",
  parquet: "a Parquet file",
  json: "JSON",
  json_lines: "JSON lines",
};
const DELIMITERS = { ",": "commas", ";": "semicolons", "\t": "tabs", tab: "tabs" };
const TYPES = { number: "Numbers", text: "Text", date: "Dates", mixed: "Numbers and text" };
const LEVELS_SHOWN = 6;

let lastUpload;

/** Only the upload's own answer has warnings, so it is remembered. */
export function openUploaded(file) {
  lastUpload = file;
  go("files", file.id);
}

export async function fileScreen(id) {
  const call = { path: path`/datasets/${id}` };
  const file = await read(call);
  const size = `${counted(file.n_rows, "row")} and ${counted(file.columns.length, "column")}`;
  const subtitle = `${size} · ${moment(file.created_at)}`;
  const rows = file.columns.map((column) => [
    qualified(column.name, column.label ?? (column.repeats && `“${column.repeats}” in the file`)),
    badge(TYPES[column.type], column.type === "mixed" ? "caution" : ""),
    contentOf(column),
    count(column.n_missing),
  ]);
  return [
    heading(
      fileName(file),
      subtitle,
      link(["build", file.id], "Build a model", "button primary"),
      button("Delete", () => askToDelete(file)),
    ),
    file.read_as &&
      titled(
        "How it was read",
        paragraph(readingOf(file.read_as)),
        lastUpload?.id === file.id && cautions(lastUpload.warnings),
        muted("If anything below looks wrong, bring the file again, and open “How to read it”."),
      ),
    titled("Its columns", table("Columns", ["Column", "Holds", "Values", "Missing"], rows)),
    httpCalls(() => [call]),
  ];
}

/** A few words on a column's values. */
export function contentOf(column) {
  if (column.min != null) return `${span([column.min, column.max], figure)}, median ${figure(column.quartiles[1])}`;
  if (!column.levels) return column.n_levels ? counted(column.n_levels, "different value") : "";
  const shown = column.levels.slice(0, LEVELS_SHOWN).map(({ level, count: n }) => `${level} (${count(n)})`);
  const others = column.n_levels - shown.length;
  return [...shown, ...(others > 0 ? [`${count(others)} more`] : [])].join(", ");
}

function readingOf({
  format,
  sheet,
  delimiter,
  decimal,
  encoding,
  header,
  skipped_rows,
  skipped_total,
  missing_values,
}) {
  const traits = [
    delimiter && `${DELIMITERS[delimiter] ?? `“${delimiter}”`} between the cells`,
    decimal && `a decimal ${decimal === "," ? "comma" : "point"}`,
    encoding && `the character set ${encoding}`,
  ].filter(Boolean);
  const sentences = [
    `It was read as ${FORMATS[format] ?? format}${traits.length > 0 ? `, with ${listed(traits)}` : ""}.`,
    sheet && `The table is on the sheet “${sheet}”.`,
    skipped_rows && `Above the data, ${counted(skipped_rows, "row")} of titles or notes had to be skipped.`,
    header === true && "The table’s first row names the columns.",
    header === false && "No row names the columns, so they are numbered.",
    skipped_total && "A last row of totals was left out.",
    missing_values?.length && `${listed(missing_values.map((code) => `“${code}”`))} counted as missing.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function askToDelete(file) {
  askFirst({
    title: `Delete ${fileName(file)}?`,
    consequence:
      "Its rows are erased for good. Models built from it still calculate risks, but can no longer be tested on it.",
    action: "Delete the file",
    call: { method: "DELETE", path: path`/datasets/${file.id}` },
    done: () => go(),
  });
}
