// Numbers and tensors as text.

import { stringify } from "./json.js";

const GROUPED = new Intl.NumberFormat("en-US");

export const number = (value) => (typeof value === "bigint" ? GROUPED.format(value) : stringify(value));

export function plural(count, noun) {
  const several = noun.replace(/^.*?(?= of |$)/, (head) => head + (/(x|ss)$/.test(head) ? "es" : "s"));
  return `${number(BigInt(count))} ${BigInt(count) === 1n ? noun : several}`;
}

/** "rows" as "row", and "boxes of rows" as "box of rows". */
export const singular = (nouns) => nouns.replace(/^.*?(?= of |$)/, (head) => head.replace(/(x)es$|s$/, "$1"));

export const range = (start, end) => `[${number(start)} .. ${number(end)})`;

export function tensors(list) {
  const shown = list.slice(0, 4).map(({ shape, dtype }) => `${dtype}${stringify(shape)}`);
  return (shown.join(", ") || "()") + (list.length > 4 ? ` and ${list.length - 4} more` : "");
}

/** A share of a width, for CSS. */
export const percent = (part, whole) => `${whole ? Number((part * 1000000n) / whole) / 10000 : 0}%`;
