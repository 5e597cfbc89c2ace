// Plain objects whose keys are users' column names, which may be `constructor` or `__proto__`.

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

export function own(object, key) {
  return object && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** A request after an answer's `set`: objects merge by key, lists grow, and anything else replaces. */
export function merged(request, change) {
  if (Array.isArray(request) && Array.isArray(change)) return [...request, ...change];
  if (!isObject(request) || !isObject(change)) return change;
  const changed = Object.entries(change).map(([key, value]) => [key, merged(own(request, key), value)]);
  return Object.fromEntries([...Object.entries(request), ...changed]);
}

/** Without the entries that say nothing: null, and empty lists and objects. */
export function stated(object) {
  const saysSomething = (value) => value != null && (typeof value !== "object" || Object.keys(value).length > 0);
  return Object.fromEntries(Object.entries(object).filter(([, value]) => saysSomething(value)));
}
