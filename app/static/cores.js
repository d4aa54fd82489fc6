// Draws a reply's `coverage`: the tensor with its faults, then each core's loops and its place in the tensor.

import { el } from "./dom.js";
import { number, percent, plural, range } from "./format.js";

const MOST_LOOPS = 64n; // more are too thin to tell apart, and are drawn as a texture
const MOST_ROWS = 128; // of one kind; a hand-written launch can have 65,535
const FAULTS = {
  gap: ["gap", "never written"],
  overlap: ["overlap", "written more than once"],
  past_end: ["overrun", "past the end"],
};

const max = (a, b) => (a > b ? a : b);
const min = (a, b) => (a < b ? a : b);

const stretch = (style, start, end, whole, title) =>
  el(`i.${style}`, { title, style: { left: `min(${percent(start, whole)}, 100% - 3px)`, width: percent(end - start, whole) } });

function markAt(mark, start, end, whole) {
  const scattered = mark.elements < mark.end - mark.start;
  const title = `${FAULTS[mark.code][0]}: ${number(mark.elements)} in ${range(mark.start, mark.end)}`;
  return stretch(`mark.${mark.code}${scattered ? ".scattered" : ""}`, start, end, whole, title);
}

function faultList(marks, unit) {
  const items = Object.entries(FAULTS).map(([code, [name, meaning]]) => {
    const found = marks.filter((mark) => mark.code === code);
    if (!found.length) return null;
    const count = plural(found.reduce((sum, mark) => sum + mark.elements, 0n), unit);
    const places = found.slice(0, 2).map(({ start, end }) => range(start, end)).join(", ");
    const rest = found.length > 2 ? ` and ${found.length - 2} more` : "";
    return el("li", {}, el(`i.swatch.${code}`), el("b", {}, name), ` ${count} ${meaning}, in ${places}${rest}`);
  });
  return el("ul.faults", {}, items);
}

function coreRow(run, nth, { marks, longest, whole }) {
  const core = run.first_core + nth;
  const start = run.start + nth * run.stride;
  const end = start + run.span;
  const looped = min(run.tiles * run.tile, run.span);
  const loops = looped > 0n && stretch(run.tiles > MOST_LOOPS ? "loops.dense" : "loops", 0n, looped, longest);
  if (loops && run.tiles <= MOST_LOOPS) loops.style.setProperty("--loop", percent(run.tile, looped));
  const own = marks
    .filter((mark) => mark.start < end && start < mark.end)
    .map((mark) => markAt(mark, max(mark.start, start) - start, min(mark.end, end) - start, longest));
  return el(
    `div.core.${run.kind}`,
    { title: `core ${core}, ${run.kind}: ${range(start, end)}` },
    el("span", {}, core),
    el("div.bar", {}, loops, run.tail > 0n && stretch("tail", looped, run.span, longest), own),
    el("div.place", {}, run.span > 0n && stretch("span", start, end, whole)),
  );
}

function kindOfCore(run, scale) {
  const last = run.first_core + run.cores - 1n;
  const which = run.cores > 1n ? `cores ${run.first_core}–${last}` : `core ${last}`;
  const parts = [run.tiles && `${number(run.tiles)} × ${number(run.tile)}`, run.tail && `tail ${number(run.tail)}`];
  const loops = plural(run.tiles + BigInt(run.tail > 0n), "loop");
  const work = [loops, parts.filter(Boolean).join(" + ")].filter(Boolean).join(", ");
  const dropped = run.dropped ? `, less ${number(run.dropped)} dropped from each loop` : "";
  const together = run.cores > 1n && run.span && !run.stride ? `; all start at ${number(run.start)}` : "";
  const text = `${which}: ${work}${dropped}${together}`;

  const rows = (from, length) => Array.from({ length }, (_, nth) => coreRow(run, from + BigInt(nth), scale));
  const hidden = Number(run.cores) - MOST_ROWS;
  const half = MOST_ROWS / 2;
  const body =
    hidden > 0
      ? [rows(0n, half), el("p.skipped", {}, `${plural(hidden, "more core")} like these`), rows(run.cores - BigInt(half), half)]
      : rows(0n, Number(run.cores));
  const bands = el("div.bands", {}, scale.marks.map((mark) => markAt(mark, mark.start, mark.end, scale.whole)));
  return [
    el(`p.kind.${run.kind}`, {}, el("i.swatch"), el("b", {}, run.kind), ` ${text}`),
    el("div.rows", { role: "img", "aria-label": `Bars of ${run.kind} ${which}` }, bands, body),
  ];
}

export function coresChart({ elements, end, runs, marks }, unit = "element") {
  const whole = max(elements, end);
  const scale = { marks, whole, longest: runs.map((run) => run.span).reduce(max, 0n) };
  const reach = (run) => run.start + (run.cores - 1n) * run.stride + run.span;
  const few = runs.reduce((sum, run) => sum + run.cores, 0n) <= 16n;
  return el(
    few ? "div.chart.few" : "div.chart",
    {},
    el(
      "div.tensor",
      { role: "img", "aria-label": "The whole tensor, with its faults" },
      runs.filter((run) => run.span).map((run) => stretch(`span.${run.kind}`, run.start, reach(run), whole)),
      marks.map((mark) => markAt(mark, mark.start, mark.end, whole)),
    ),
    el("p.axis", { style: { width: percent(elements || 1n, whole || 1n) } }, el("span", {}, "0"), plural(elements, unit)),
    marks.length ? faultList(marks, unit) : el("p.faults", {}, `Every ${unit} is taken once.`),
    el("div.columns", {}, el("span"), el("span", {}, "loops; the tail is lighter"), el("span", {}, "where it lies")),
    runs.map((run) => kindOfCore(run, scale)),
  );
}
