// From what was typed to a request's values. Text that does not parse is sent as it is, for the service to explain.

import { parse } from "./json.js";

export const text = (typed) => typed?.trim() || undefined;

export function number(typed) {
  const given = text(typed);
  if (given === undefined) return undefined;
  if (/^[+-]?\d+$/.test(given)) return BigInt(given);
  if (/^[+-]?inf(inity)?$/i.test(given)) return given.startsWith("-") ? -Infinity : Infinity;
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(given) ? Number(given) : given;
}

/** Also with its digits grouped, as the page shows it. */
export const integer = (typed) => number(/^\s*[1-9]\d{0,2}(,\d{3})+\s*$/.test(typed) ? typed.replaceAll(",", "") : typed);

export const integers = (typed) =>
  text(typed)?.replace(/^[[(]|[\])]$/g, "").split(/[\s,]+/).filter(Boolean).map(number);

/** A mapping or a list in JSON, or else a number. */
function structured(typed) {
  try {
    return /^\s*[[{]/.test(typed) ? parse(typed) : number(typed);
  } catch {
    return text(typed);
  }
}

const READERS = new Map([["integer", integer], ["integers", integers], ["text", text], ["shape", text]]);

/** An attribute, by the type that /v1/ops gives it. */
export const attribute = (type, typed) => (READERS.get(type) ?? structured)(typed);

/** "yours=known, ..." as an object. */
export function names(typed) {
  const entries = text(typed)?.split(/[,;]/).filter(text).map((pair) => pair.split("=").map((name) => name.trim()));
  const sound = entries?.every((entry) => entry.length === 2) && new Map(entries).size === entries.length;
  return sound ? Object.fromEntries(entries) : text(typed);
}
