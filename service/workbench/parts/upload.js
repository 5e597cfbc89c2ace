// Bring a file to the server.

import { stated } from "../lib/objects.js";
import { fileField, numberField, selectField, textField, valuesOf } from "./fields.js";
import { folded, grid } from "./layout.js";
import { task } from "./task.js";

const LONGEST_NAME = 200;
const AUTOMATIC = "Find out from the file";

export function uploadForm(done, beside) {
  const file = fileField({
    label: "A table of patients",
    hint: "Excel, CSV, SPSS, Stata, SAS and others, with a row for each patient and a column for each variable.",
    name: "file",
  });
  const choice = (name, label, choices) => selectField({ name, label, choices, blank: AUTOMATIC });
  const options = {
    sheet: textField({ name: "sheet", label: "Sheet of the workbook", hint: "Its name, or its number from 1." }),
    header: choice("header", "First row", [
      [true, "Names the columns"],
      [false, "Is a patient"],
    ]),
    header_row: numberField({
      name: "header_row",
      label: "Row that names the columns",
      hint: "All above it is skipped.",
    }),
    skip_rows: numberField({ name: "skip_rows", label: "Rows to skip below it", hint: "Such as a row of units." }),
    decimal: choice("decimal", "Decimal mark", [
      [".", "Point, as in 1.5"],
      [",", "Comma, as in 1,5"],
    ]),
    delimiter: choice("delimiter", "Between the cells", [
      [",", "Comma"],
      [";", "Semicolon"],
      ["tab", "Tab"],
    ]),
    encoding: textField({ name: "encoding", label: "Character set", hint: "Such as cp1250, if letters look wrong." }),
  };
  const codes = textField({
    name: "missing_values",
    label: "Codes that mean missing",
    hint: "In every column. Separate several with a semicolon, as in 999; -9.",
  });

  function call() {
    const missing_values = codes.read()?.split(/\s*;\s*/);
    const query = stated({ name: file.read().name.slice(0, LONGEST_NAME), ...valuesOf(options), missing_values });
    return { path: "/datasets", query, file: file.read() };
  }

  const fields = [file, folded("How to read it", grid(Object.values(options), codes))];
  return task({ fields, action: "Read the file", working: "Reading the file…", call, done, beside });
}
