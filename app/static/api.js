// Calls to the service. Each gives {value} or {error: {path, message}}, and never throws.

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
    return { error: { path: loc.slice(1).map(String), message: msg } };
  } catch {
    return { error: { path: [], message } };
  }
}

/** One question at a time: a new one aborts the last, whose reply is then never shown. */
export class Latest {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }

  async ask(route, bodies, show) {
    this.cancel();
    const { signal } = this.#controller;
    const replies = await Promise.all(bodies.map((body) => call(route, body, signal)));
    if (!signal.aborted) show(...replies);
  }
}
