// Draws a reply's `coverage`: the tensor with its faults, then each core's loops and its place in the tensor.

import { el } from "./dom.js";
import { number, percent, plural, range, singular } from "./format.js";
import { describeCut, describeShare } from "./schedule.js";

const MOST_LOOPS = 64n; // more are too thin to tell apart, and are drawn as a texture
const MOST_ROWS = 128; // of one kind; a hand-written launch can have 65,535
const FAULTS = {
  gap: ["gap", "never written"],
  overlap: ["overlap", "written more than once"],
  past_end: ["overrun", "past the end"],
};

const UNITS = new Map(
  Object.entries({
    box: "A box is a block of the tensors, such as a few rows, that one core takes as a whole.",
    segment: "A segment is the part of a row that one core takes.",
  }),
);

const max = (a, b) => (a > b ? a : b);
const min = (a, b) => (a < b ? a : b);

const stretch = (style, start, end, whole, title) =>
  el(`i.${style}`, { title, style: { left: `min(${percent(start, whole)}, 100% - 3px)`, width: percent(end - start, whole) } });

/** A mark with `behind` lies past the end of a tensor that the chart counts in another unit. */
function markAt(mark, start, end, whole) {
  const scattered = mark.elements < mark.end - mark.start;
  const title = `${FAULTS[mark.code][0]}: ${number(mark.elements)} ${mark.behind ? "elements" : `in ${range(mark.start, mark.end)}`}`;
  return stretch(`mark.${mark.code}${scattered ? ".scattered" : ""}`, start, end, whole, title);
}

function faultList(marks, unit) {
  const items = Object.entries(FAULTS).map(([code, [name, meaning]]) => {
    const found = marks.filter((mark) => mark.code === code);
    if (!found.length) return null;
    const count = plural(found.reduce((sum, mark) => sum + mark.elements, 0n), found[0].behind ? "element" : unit);
    const places = found.slice(0, 2).map(({ start, end }) => range(start, end)).join(", ");
    const rest = found.length > 2 ? ` and ${found.length - 2} more` : "";
    const where = found[0].behind ? "" : `, in ${places}${rest}`;
    return el("li", {}, el(`i.swatch.${code}`), el("b", {}, name), ` ${count} ${meaning}${where}`);
  });
  return el("ul.faults", {}, items);
}

/** A core's passes as `count` alike ones that reach to `end`, and then a tail up to its span. */
function passesOf(run, { schedule }) {
  const passes = schedule?.[run.kind].passes;
  if (passes) return { count: passes, end: run.span, each: percent(1n, passes) };
  const end = min(run.tiles * run.tile, run.span);
  return { count: run.tiles, end, each: percent(run.tile, end), hasTail: run.tail > 0n };
}

function coreRow(run, nth, scale) {
  const { marks, longest, whole, elements, overrun } = scale;
  const core = run.first_core + nth;
  const start = run.start + nth * run.stride;
  const share = start + run.span;
  const end = overrun && share === elements ? overrun.end : share;
  const passes = passesOf(run, scale);
  const loops = passes.end > 0n && stretch(passes.count > MOST_LOOPS ? "loops.dense" : "loops", 0n, passes.end, longest);
  if (loops && passes.count <= MOST_LOOPS) loops.style.setProperty("--loop", passes.each);
  const own = marks
    .filter((mark) => (mark === overrun ? share === elements : mark.start < end && start < mark.end))
    .map((mark) => markAt(mark, max(mark.start, start) - start, min(mark.end, end) - start, longest));
  return el(
    `div.core.${run.kind}`,
    { title: `core ${core}, ${run.kind}: ${range(start, end)}` },
    el("span", {}, core),
    el("div.bar", {}, loops, passes.hasTail && stretch("tail", passes.end, run.span, longest), own),
    el("div.place", {}, run.span > 0n && stretch("span", start, end, whole)),
  );
}

/** What one core of this kind does, in words. */
function workOf(run, { schedule, unit, runs }) {
  if (schedule) return describeShare(schedule, run.kind, runs);
  const loops = run.tiles + BigInt(run.tail > 0n);
  if (unit !== "element") return plural(run.span, unit) + (loops > 1n ? `, ${number(run.tile)} at a time` : "");
  const tail = run.tail ? ` + tail ${number(run.tail)}` : "";
  const sum = run.tiles ? `${number(run.tiles)} × ${number(run.tile)}${tail} = ` : "";
  return `${plural(loops, "loop")}, ${sum}${plural(run.tiles * run.tile + run.tail, "element")}`;
}

function kindOfCore(run, scale) {
  const last = run.first_core + run.cores - 1n;
  const which = run.cores > 1n ? `cores ${run.first_core}–${last}` : `core ${last}`;
  const work = workOf(run, scale);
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

export function planChart({ coverage, partition, schedule, findings }) {
  const unit = singular(partition.unit ?? "elements");
  // A chip without DataCopyPad rounds the last copy up. Only a finding tells of that, not the coverage.
  const isOverrun = ({ code }) => code === "past_end";
  const { elements } = (!coverage.marks.some(isOverrun) && findings.find(isOverrun)) || {};
  const [start, behind] = [coverage.elements, unit !== "element"];
  const overrun = elements && { code: "past_end", start, end: behind ? start : start + elements, elements, behind };
  return coresChart(coverage, { unit, schedule, overrun });
}

export function coresChart({ elements, end, runs, marks: covered }, { unit = "element", schedule, overrun } = {}) {
  const marks = overrun ? [...covered, overrun] : covered;
  const whole = max(max(elements, end), overrun?.end ?? 0n);
  const lastSpan = overrun ? runs.at(-1).span + overrun.end - elements : 0n;
  const longest = runs.map((run) => run.span).reduce(max, lastSpan);
  const scale = { marks, whole, longest, elements, unit, schedule, overrun, runs };
  const reach = (run) => run.start + (run.cores - 1n) * run.stride + run.span;
  const few = runs.reduce((sum, run) => sum + run.cores, 0n) <= 16n;
  return el(
    few ? "div.chart.few" : "div.chart",
    {},
    schedule ? el("p.cut", {}, describeCut(schedule, runs[0])) : UNITS.has(unit) && el("p.cut", {}, UNITS.get(unit)),
    el(
      "div.tensor",
      { role: "img", "aria-label": "The whole tensor, with its faults" },
      runs.filter((run) => run.span).map((run) => stretch(`span.${run.kind}`, run.start, reach(run), whole)),
      marks.map((mark) => markAt(mark, mark.start, mark.end, whole)),
    ),
    el("p.axis", { style: { width: percent(elements || 1n, whole || 1n) } }, el("span", {}, "0"), plural(elements, unit)),
    marks.length ? faultList(marks, unit) : el("p.faults", {}, `Every ${unit} is taken once.`),
    el("div.columns", {}, el("span"), el("span", {}, schedule ? "passes" : "loops; the tail is lighter"), el("span", {}, "where it lies")),
    runs.map((run) => kindOfCore(run, scale)),
  );
}
