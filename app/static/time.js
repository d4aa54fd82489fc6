// Draws an estimate: the kernel's time, and a bar for each pipe and memory by itself.

import { el } from "./dom.js";

const PARTS = new Map(
  Object.entries({
    launch: "launch",
    load: "copy in (MTE2)",
    vector: "vector",
    l0: "L1 to L0 (MTE1)",
    cube: "cube",
    store: "copy out",
    scalar: "scalar",
    hbm: "HBM",
    l2: "L2",
  }),
);
const ROUNDED = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

const micros = (time) => `${ROUNDED.format(time)} µs`;

export function timeChart({ time_us, low_us, high_us, bound, note, parts_us }) {
  const names = [...new Set([...PARTS.keys(), ...Object.keys(parts_us)])].filter((name) => name in parts_us);
  const longest = Math.max(...Object.values(parts_us).map(Number));
  const line = (name) =>
    el(
      name === bound ? "tr.bound" : "tr",
      {},
      el("th", { scope: "row" }, PARTS.get(name) ?? name),
      el("td", {}, el("i", { style: { width: `${(100 * Number(parts_us[name])) / longest}%` } })),
      el("td", {}, micros(parts_us[name])),
    );
  const range = `${ROUNDED.format(low_us)} to ${micros(high_us)}`;
  return [
    el("p", {}, el("b", {}, micros(time_us)), ` (${range}). Largest part: ${PARTS.get(bound) ?? bound}`),
    el("table.pipes", {}, names.map(line)),
    el("p.hint", {}, `The parts overlap, so they do not add up. The estimate is ${note}.`),
  ];
}
