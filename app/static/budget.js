// Draws the budget of a memory: one segment for each buffer, and a table of the same.

import { el, section } from "./dom.js";
import { number, percent } from "./format.js";

const SHADES = 7;
const MOST_SEGMENTS = 64n; // under one name; more are drawn as one

export function budget(buffers, room, memory = "UB") {
  const used = buffers.reduce((sum, { count, bytes }) => sum + count * bytes, 0n);
  const whole = used > room ? used : room;
  const shade = (at) => `shade${at % SHADES}`;
  const segments = buffers.map(({ name, count, bytes }, at) => {
    const [drawn, size] = count > MOST_SEGMENTS ? [1, count * bytes] : [Number(count), bytes];
    return Array.from({ length: drawn }, () =>
      el(`i.${shade(at)}`, { title: `${name}: ${number(size)} B`, style: { width: percent(size, whole) } }, el("span", {}, name)),
    );
  });
  const excess = used > room && el("i.past_end", { style: { left: percent(room, whole) } });
  const line = (swatch, name, each, total) =>
    el("tr", {}, el("th", { scope: "row" }, el(`i.swatch.${swatch}`), name), el("td", {}, each), el("td", {}, `${number(total)} B`));
  const summary = `${number(used)} of ${number(room)} B, ${Math.round(parseFloat(percent(used, room)))}%`;
  return section(
    `${memory} budget`,
    el("span", {}, summary),
    el("div.budget", { role: "img", "aria-label": summary }, segments, excess),
    el(
      "table.buffers",
      {},
      buffers.map(({ name, count, bytes }, at) => line(shade(at), name, `${count} × ${number(bytes)}`, count * bytes)),
      used > room ? line("past_end", "too much", "", used - room) : line("free", "free", "", room - used),
    ),
  );
}
