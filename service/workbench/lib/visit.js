// One visit to one screen: its address, and what ends when the user leaves.

let visit = new AbortController();

/** End the last visit. The signal that this gives tells when the new one ends. */
export function startVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

export const currentVisit = () => visit.signal;

/** The address of a screen, such as `["models", "therapy@1"]`. */
export function address(parts) {
  return `#/${parts.map((part) => encodeURIComponent(part).replace("%40", "@")).join("/")}`;
}

export function go(...parts) {
  if (location.hash === address(parts)) refresh();
  else location.hash = address(parts);
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

/** An address for bytes in memory, which are freed when the visit ends. */
export function blobAddress(blob) {
  const url = URL.createObjectURL(blob);
  visit.signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}
