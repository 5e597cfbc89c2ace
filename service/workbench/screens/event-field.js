// Which of the outcome's values is the event. The choices follow the outcome's column.

import { selectField } from "../parts/fields.js";

/** More whole numbers than this are a measurement, and no codes for what happened. */
const MOST_CODES = 10;

export function eventField(file, outcome, initial) {
  const event = selectField({
    name: "event",
    label: "The event",
    hint: "The value whose chance you want. Automatic takes 1, yes or true, and otherwise asks.",
    blank: "Automatic",
    choices: [],
  });
  function offer(chosen) {
    const column = file.columns.find(({ name }) => name === outcome.peek());
    const values = column ? valuesOf(column) : [];
    const all = chosen == null || values.includes(chosen) ? values : [...values, chosen];
    event.offer(
      all.map((value) => [value, String(value)]),
      chosen,
    );
  }
  outcome.node.addEventListener("input", () => offer());
  offer(initial);
  return event;
}

function valuesOf({ levels, min, max }) {
  if (levels) return levels.map(({ level }) => level);
  if (min == null) return [];
  const areCodes = Number.isInteger(min) && Number.isInteger(max) && max - min < MOST_CODES;
  return areCodes ? Array.from({ length: max - min + 1 }, (_, step) => min + step) : [min, max];
}
