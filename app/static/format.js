// Numbers and tensors as text.

import { stringify } from "./json.js";

const GROUPED = new Intl.NumberFormat("en-US");

export const number = (value) => (typeof value === "bigint" ? GROUPED.format(value) : stringify(value));

export function plural(count, noun) {
  const ending = noun.endsWith("x") ? "es" : "s";
  return `${number(BigInt(count))} ${noun}${BigInt(count) === 1n ? "" : ending}`;
}

export const range = (start, end) => `[${number(start)} .. ${number(end)})`;

export function tensors(list) {
  const shown = list.slice(0, 4).map(({ shape, dtype }) => `${dtype}${stringify(shape)}`);
  return (shown.join(", ") || "()") + (list.length > 4 ? ` and ${list.length - 4} more` : "");
}

/** A share of a width, for CSS. */
export const percent = (part, whole) => `${whole ? Number((part * 1000000n) / whole) / 10000 : 0}%`;
