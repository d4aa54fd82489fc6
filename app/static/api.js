// Calls to the service. Each gives {value} or {error: {path, message, isPassing}}, and never throws.
// A passing failure is no fault of the request, so it is worth another try.

import { parse, stringify } from "./json.js";

export async function call(route, body, signal) {
  const options = body && { method: "POST", body: stringify(body), headers: { "Content-Type": "application/json" } };
  let message = "The service does not answer. Is it still running?";
  try {
    const response = await fetch(route, { ...options, signal });
    message = `The service answered with status ${response.status}, and no result.`;
    const value = parse(await response.text());
    if (response.ok) return { value };
    const [{ loc, msg }] = value.detail;
    return { error: { path: loc.slice(1).map(String), message: msg, isPassing: response.status === 429 || response.status >= 500 } };
  } catch {
    return { error: { path: [], message, isPassing: true } };
  }
}

/** The calls for one state of a form. */
export class Latest {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }

  /** As `call`, but after `cancel` it never returns, so that a stale reply is never shown. */
  call(route, body) {
    const { signal } = this.#controller;
    return new Promise((resolve) => call(route, body, signal).then((reply) => signal.aborted || resolve(reply)));
  }
}
