// Numbers, dates and names as a reader sees them.

import { own } from "./objects.js";

const ABSENT = "–";
const UNITS = { a: "years", mo: "months", wk: "weeks", d: "days", h: "hours", Cel: "°C", "mm[Hg]": "mmHg" };

function written(value, options) {
  return value == null ? ABSENT : value.toLocaleString("en", { signDisplay: "negative", ...options }).replace("-", "−");
}

export const count = (value) => written(value, { maximumFractionDigits: 0 });

export function fixed(value, places = 2) {
  return written(value, { minimumFractionDigits: places, maximumFractionDigits: places });
}

/** Three significant digits, but whole numbers in full. */
export function figure(value) {
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return written(value, { notation: "scientific" });
  return written(
    value,
    size >= 100 ? { maximumFractionDigits: 0, useGrouping: "min2" } : { maximumSignificantDigits: 3 },
  );
}

export const exact = (value) => written(value, { maximumSignificantDigits: 12, useGrouping: "min2" });
export const ratio = (value) => (value >= 0.1 && value < 10 ? fixed(value) : figure(value));

/** Never rounded to 0% or 100%. */
export function percent(share) {
  if (share == null) return ABSENT;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${written(100 * share, { maximumFractionDigits: share < 0.1 || share > 0.99 ? 1 : 0 })}%`;
}

export const pValue = (value) => (value != null && value < 0.001 ? "<0.001" : fixed(value, 3));

/** A pair such as an interval, or null if either end is unknown. */
export function span(pair, format = fixed) {
  return pair?.[0] == null || pair[1] == null ? null : `${format(pair[0])} to ${format(pair[1])}`;
}

export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);
export const day = (moment) => new Date(moment).toLocaleDateString("en-GB", { dateStyle: "medium" });
export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const unitName = (unit) => own(UNITS, unit) ?? unit;
export const fileName = (dataset) => dataset.name ?? `Unnamed file of ${moment(dataset.created_at)}`;
export const versionName = (id) => id.replace("@", ", version ");
export const labelOf = (model, column) => own(model.labels, column) ?? column;

/** Such as "died = yes within 5 years". It takes a model, or the description of its inputs. */
export function eventOf(model) {
  const { horizon, time_unit, time = model.recipe?.follow_up?.time } = model;
  const name = labelOf(model, model.outcome);
  // A label such as "Relapse" already names the event, unless that is the column's other value.
  const event = name !== model.outcome && model.event === 1 ? name : `${name} = ${model.event}`;
  if (horizon == null) return event;
  return time_unit
    ? `${event} within ${horizon} ${unitName(time_unit)}`
    : `${event} by ${labelOf(model, time) ?? "time"} = ${horizon}`;
}
