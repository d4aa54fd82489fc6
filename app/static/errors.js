// The service's refusals in the page's own words, each at the field that it is about.

import { el } from "./dom.js";

const CARET = /\n(.*)\n( *)\^$/; // an excerpt of an expression, and a caret under it

const labelOf = (place) => place?.querySelector(":scope > label")?.textContent;

/** The service writes an argument as `name` or name="value", where the page has a label. */
export function relabelled(form, message) {
  return message.replace(/`([\w.]+)`|\b(\w+)="(\w+)"/g, (written, name, keyword, value) => {
    if (name === "check") return "the checker";
    const label = form.querySelector(`[name="${name ?? keyword}"]`)?.labels?.[0]?.textContent;
    if (!label) return written;
    return value ? `“${label}” set to ${value}` : `“${label}”`;
  });
}

/** The field that the error's path names, or else the nearest. */
function placeOf(form, { path, message }) {
  const places = [...form.querySelectorAll("[data-path]")];
  const refused = message.match(/, not (\w+)$/)?.[1];
  const holdsRefused = (place) => refused && place.querySelector(":scope > select")?.value === refused;
  const isDtype = ({ dataset }) => /\bdtype\b/.test(message) && dataset.path.endsWith(".dtype");
  for (let steps = path; steps.length; steps = steps.slice(0, -1)) {
    const name = steps.join(".");
    // A path may name a whole input, or the dtype of no input in particular.
    const near = places.filter(({ dataset }) => dataset.path.startsWith(`${name}.`) || dataset.path.endsWith(`.${name}`));
    const place = places.find(({ dataset }) => dataset.path === name) ?? near.find(holdsRefused) ?? near.find(isDtype) ?? near[0];
    if (place) return place;
  }
}

export function clearErrors(form) {
  for (const note of form.querySelectorAll(".error")) note.replaceChildren();
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

/** Shows the error under its field, and returns it as one line that names the field. */
export function showError(form, error) {
  const place = placeOf(form, error);
  const reason = place ? error.message.replace(/^\S+: /, "") : error.message;
  const text = relabelled(form, reason.replace(CARET, ""));
  if (!place) return text;

  const note = place.querySelector(":scope > .error");
  note.replaceChildren(text);
  place.querySelector(":scope > [name]")?.setAttribute("aria-invalid", "true");
  place.closest("details")?.setAttribute("open", "");
  const [, excerpt, indent] = reason.match(CARET) ?? [];
  if (excerpt) {
    const caret = el("b", {}, "^");
    const code = el("code.excerpt", {}, `${excerpt}\n${indent}`, caret);
    note.append(code);
    code.scrollLeft = caret.offsetLeft - code.clientWidth / 2;
  }
  const [first] = text.split("\n");
  return labelOf(place) ? `${labelOf(place)}: ${first}` : first;
}
