// Send calls to the public API.
//
// A call is `{method?, path, query?, body?, file?, accept?, job?}`. With `accept`, the answer is a Blob and not JSON.
// With `job`, the server works in the background, and tells of its progress.

import { currentKey } from "./key.js";
import { currentVisit } from "./visit.js";

/** The API's address, also behind a proxy that adds a prefix. */
export const ROOT = new URL("../../", import.meta.url).href;

const PAGE_SIZE = 500;
const POLL_MILLISECONDS = 300;

/** What the server refused, with the fields of its problem document. */
export class Refusal extends Error {
  constructor(problem) {
    super(problem.detail);
    Object.assign(this, { errors: [], questions: [] }, problem);
  }
}

/** A tag for template strings that escapes each value, as in path`/models/${id}`. */
export function path(texts, ...values) {
  return String.raw(texts, ...values.map((value) => encodeURIComponent(value).replace("%40", "@")));
}

export function urlOf(call) {
  const pairs = Object.entries(call.query ?? {}).flatMap(([name, values]) => [values].flat().map((one) => [name, one]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null)).toString();
  return ROOT + call.path.slice(1) + (query && `?${query}`);
}

export function methodOf(call) {
  return call.method ?? (call.body || call.file ? "POST" : "GET");
}

/** The call's answer. `signal` stops it, on the server too. `onProgress` is given a share from 0 to 1. */
export async function send(call, { signal, onProgress = () => {}, key = currentKey() } = {}) {
  const headers = { Authorization: `Bearer ${key}`, Accept: call.accept ?? "application/json" };
  if (call.body) headers["Content-Type"] = "application/json";
  if (call.job) headers.Prefer = "respond-async";
  const request = { method: methodOf(call), headers, body: call.file ?? JSON.stringify(call.body), cache: "no-store" };
  // A job's id must arrive even if the user has cancelled meanwhile, or nothing could stop the job.
  const response = await (
    call.file
      ? uploaded(urlOf(call), request, signal, onProgress)
      : fetch(urlOf(call), { ...request, signal: call.job ? undefined : signal })
  ).catch((error) => {
    signal?.throwIfAborted();
    throw new Refusal({ code: "unreachable", detail: error.message });
  });
  if (!response.ok) throw await refusalOf(response);
  if (response.status === 202) return follow(await response.json(), signal, onProgress);
  if (response.status === 204) return null;
  return call.accept ? response.blob() : response.json();
}

/** Read something for the screen that is open. Leaving the screen stops the call. */
export function read(call) {
  return send(call, { signal: currentVisit() });
}

/** The items of every page of a list. */
export async function readAll(call) {
  const items = [];
  for (;;) {
    const page = await read({ ...call, query: { ...call.query, limit: PAGE_SIZE, offset: items.length } });
    items.push(...page.items);
    if (page.items.length < PAGE_SIZE) return items;
  }
}

/** The result of a job, once it has one. */
export async function follow(job, signal, onProgress) {
  while (!job.ended_at) {
    onProgress(job.progress);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    const cancel = { method: "POST", path: path`/jobs/${job.id}/cancel` };
    const check = { path: path`/jobs/${job.id}` };
    // A job that ends just before it is cancelled has stored its result, so that result is shown.
    job = await (signal?.aborted ? send(cancel).catch(unlessEnded(check)) : send(check));
  }
  if (job.status === "cancelled") throw new DOMException("The job was cancelled.", "AbortError");
  if (job.result) return job.result;
  throw new Refusal(job.error ?? { code: "erased", detail: "The file or the model was deleted meanwhile." });
}

function unlessEnded(check) {
  return (refusal) => (refusal.status === 409 ? send(check) : Promise.reject(refusal));
}

/** `fetch` cannot tell how much of a file has been sent. */
function uploaded(url, { method, headers, body }, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => resolve(new Response(request.response, { status: request.status }));
    request.onerror = request.onabort = () => reject(new Error("The upload broke off."));
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

/** A proxy in between may refuse with a page of its own, which is not JSON. */
async function refusalOf(response) {
  const fallback = { status: response.status, detail: `The server answered with error ${response.status}.` };
  return new Refusal({ ...fallback, ...(await response.json().catch(() => ({}))) });
}
