// Put the server's refusals and warnings into this user's words, and at the field that they are about.

import { Refusal } from "../lib/api.js";
import { h, newId } from "../lib/dom.js";
import { FieldFault } from "./fields.js";
import { note } from "./layout.js";

const OWN_WORDS = new Map([
  ["unreachable", "The server cannot be reached. Check your connection, and try again."],
  ["unknown_key", "This server does not know the key, or it has been withdrawn. Sign out, and enter another."],
  ["model_not_found", "There is no such model. It may have been deleted, or its name may be misspelt."],
  ["dataset_not_found", "There is no such file. It may have been deleted."],
  ["dataset_deleted", "The file that this model was built from has been deleted, and this needs it."],
  ["version_is_live", "This version is live. Make another one live first, or delete the others first."],
  ["binding_missing", "Record systems use the live version, and this one is not yet connected to them. Ask IT."],
]);

/** A model's page says this in its own way. */
const ABOUT_VERSIONS = ["not_live", "newer_version"];

/** The field that mends a refusal whose message names none. */
const REMEDIES = new Map([["unknown_column", "derive"]]);

const RIGHTS = { predict: "calculate risks", read: "see files and models", train: "change files and models" };

/** What the workbench calls the request fields that the server's messages mention. */
const FIELD_NAMES = new Map([
  ["categorical", "Use as: Categories"],
  ["centre", "Column that names the centre"],
  ["counts", "Column of counts"],
  ["derive", "New columns"],
  ["event", "The event"],
  ["extrapolate", "Accept values far outside the model’s range"],
  ["follow_up", "Follow-up"],
  ["method", "Method"],
  ["missing", "Rows with missing values"],
  ['missing: "impute"', "Fill each gap with one estimate"],
  ['missing: "multiple"', "Multiple imputation"],
  ["offset", "Offset"],
  ["penalty", "Penalty"],
  ["estimator", "Estimator"],
  ["patient_id", "Column that identifies the patient"],
  ["predictors", "Predictors"],
  ["splines", "Use as: Curve"],
  ["subgroups", "Also by the groups of"],
  ["threshold", "Threshold"],
  ["units", "Unit"],
  ["weights", "Sampling weights"],
  ["where", "Only the rows where"],
  ["calibration_intercept", "calibration intercept"],
  ["calibration_slope", "calibration slope"],
]);

/** A message of the server's, with the workbench's names in place of the API's. */
export function plain(detail) {
  const term = (name) => (FIELD_NAMES.has(name) ? `“${FIELD_NAMES.get(name)}”` : h("code", {}, name));
  return detail
    .split(/`([^`]+)`/)
    .map((piece, place) =>
      place % 2 ? term(piece) : piece.replace(/\b(the|this|that|another) dataset\b/gi, "$1 file"),
    );
}

export function explain(error) {
  if (error.name === "AbortError") return "Cancelled.";
  if (!(error instanceof Refusal)) {
    reportError(error);
    return "Something went wrong in this page. Reload it, and try again.";
  }
  if (error.code === "wrong_scope") {
    const scope = /`(\w+)`/.exec(error.detail)[1];
    return `Your key may not ${RIGHTS[scope] ?? "do this"}. Ask the server’s administrator for one with “${scope}”.`;
  }
  return OWN_WORDS.get(error.code) ?? plain(error.detail);
}

/** The server's warnings, or nothing. */
export function cautions(warnings) {
  const details = [
    ...new Set(warnings.filter(({ code }) => !ABOUT_VERSIONS.includes(code)).map(({ detail }) => detail)),
  ];
  return (
    details.length > 0 &&
    note(
      "caution",
      h(
        "ul",
        {},
        details.map((detail) => h("li", {}, plain(detail))),
      ),
    )
  );
}

/** Mark the fields that an error is about, and move to the first. False if the form has none of them. */
export function showAtFields(form, error) {
  const faults = error instanceof FieldFault ? [[error.node, error.message]] : faultsOf(form, error);
  if (faults.length === 0 || faults.some(([node]) => !node)) return false;
  faults.map(([node, words]) => mark(node, words))[0].focus();
  return true;
}

export function clearMarks(form) {
  for (const message of form.querySelectorAll(".fault")) message.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

function faultsOf(form, error) {
  if (!(error instanceof Refusal) || (error.status !== 422 && error.code !== "name_taken")) return [];
  const fields = [...form.querySelectorAll("[data-field]")].filter((node) => !node.closest("[hidden]"));
  const named = (name) => fields.find((node) => node.dataset.field === name);

  /** A message names a request's field in backticks, and quotes the column or value that it is about. */
  function mentionedIn(detail) {
    const options = [...detail.matchAll(/`(\w+)/g)].map((match) => match[1]);
    const quoted = [...detail.matchAll(/'([^']+)'/g)].map((match) => match[1]);
    const names = [`${options[0]}.${quoted[0]}`, ...error.code.split("_"), ...options, REMEDIES.get(error.code)];
    const holdsQuoted = (node) => quoted[0] && node.querySelector(":scope > input")?.value.trim() === quoted[0];
    return names.map(named).find(Boolean) ?? fields.find(holdsQuoted);
  }

  function placeOf({ column, field = "", detail }) {
    return named(column ?? field) ?? named(field.split(".")[0]) ?? mentionedIn(detail);
  }

  const faults = error.errors.length > 0 ? error.errors : [error];
  return faults.map((fault) => [placeOf(fault), plain(withoutPlace(fault.detail))]);
}

/** At the field, a message need not start by naming it. */
function withoutPlace(detail) {
  return detail
    .replace(/^`\w+`(, '[^']*')?: /, "")
    .replace(/^Input should/, "This must")
    .replace(/^[a-z]/, (letter) => letter.toUpperCase());
}

function mark(node, words) {
  const control = node.querySelector("input, select, button");
  const message = h("p", { class: "fault", role: "alert", id: newId() }, words);
  node.append(message);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-errormessage", message.id);
  for (let fold = node.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  return control;
}
