// Draws a matrix product: the cores' grid over the result, the budget of each memory, and a comparison.

import { budget } from "./budget.js";
import { el, section } from "./dom.js";
import { number, percent, plural } from "./format.js";

const MOST_PIECES = 48n; // along an axis; a sound grid has no more pieces than the chip has cores
const TIME = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

const least = (a, b) => (a < b ? a : b);
const upTo = (count) => Array.from({ length: Number(least(count, MOST_PIECES)) }, (_, at) => BigInt(at));

export function cubeGrid({ result: [m, n], grid: [down, across], piece: [rows, columns], block, cores, batches, groups }) {
  const piece = (i, j) => {
    const [core, top, left] = [j * down + i, i * rows, j * columns];
    const [height, width] = [least(rows, m - top), least(columns, n - left)];
    const style = { top: percent(top, m), left: percent(left, n), height: percent(height, m), width: percent(width, n) };
    const title = `${core < cores ? `core ${core}` : "no core"}: ${number(height)} × ${number(width)} from row ${number(top)}, column ${number(left)}`;
    const kind = core >= cores ? "gap" : height === least(rows, m) && width === least(columns, n) ? "big" : "small";
    return el(`i.${kind}`, { title, style }, el("span", {}, core < cores ? String(core) : ""));
  };
  const summary =
    `${number(down)} × ${number(across)} pieces of ${number(rows)} × ${number(columns)} over a result of ${number(m)} × ${number(n)}; ` +
    `a base block is ${block.map(number).join(" × ")}`;
  return el(
    "div.chart",
    {},
    el("div.pieces", { role: "img", "aria-label": summary }, upTo(down).map((i) => upTo(across).map((j) => piece(i, j)))),
    el("p.cut", {}, summary),
    batches > 1n && el("p.cut", {}, `The ${number(batches)} results of the batch are dealt to ${plural(groups, "such grid")}.`),
  );
}

export const cubeBudgets = (cube) =>
  el("div.memories", {}, cube.budget.map(({ memory, capacity, buffers }) => budget(buffers, capacity, memory)));

export function comparison({ time_us, our_time_us, ratio, reasons }) {
  const times = `${TIME.format(time_us)} µs, and ours ${TIME.format(our_time_us)} µs: ${Number(ratio).toFixed(2)} times as long.`;
  return section("Against our plan, by estimate", null, el("p", {}, times), el("ul.reasons", {}, reasons.map((each) => el("li", {}, each))));
}
