// A plan's `schedule` in words: how its tensors are cut, and what one core does.

import { number, plural, singular } from "./format.js";

/** By `schedule.reduction`. A `line` is a row or a column: the elements that give one result. */
const REDUCTIONS = new Map(
  Object.entries({
    "row in UB": (line) => `Each ${line} is reduced while it lies in UB.`,
    streamed: (line) => `Each ${line} is reduced piece by piece, as it streams through UB.`,
    "across cores": (line) => `Cores reduce parts of each ${line}, and then combine their results.`,
  }),
);

const extents = (axes, extent) => axes.map((axis) => plural(extent(axis), singular(axis.name))).join(" × ");

/** `run` is any kind of core in the plan's coverage. */
export function describeCut({ axes, unit, reduced, reduction, ...shares }, run) {
  const whole = extents(axes, ({ size }) => size);
  const pass = extents(axes, ({ size, tile }) => (tile < size ? tile : size));
  const passes = run.span ? shares[run.kind].passes / run.span : 1n;
  const meaning = passes > 1n ? `what a core takes as a whole, in ${number(passes)} passes` : "what one pass takes";
  return [
    `The kernel sees ${whole}, and a pass takes up to ${pass}.`,
    REDUCTIONS.get(reduction)?.(reduced === "rows" ? "column" : "row"),
    `A ${singular(unit)} is ${meaning}.`,
  ].join(" ");
}

/** Tiles at the edges are smaller, so the figures are upper bounds unless the cores' sum is the whole. */
export function describeShare(schedule, kind, runs) {
  const { axes, reduced, reduction } = schedule;
  const { elements, passes } = schedule[kind];
  const total = runs.reduce((sum, run) => sum + run.cores * schedule[run.kind].elements, 0n);
  const isExact = total === axes.reduce((product, { size }) => product * size, 1n);
  const { size, tile } = axes.find(({ name }) => name === "columns") ?? {};
  const takesRows = size && elements % size === 0n && (tile >= size || (reduced === "columns" && reduction === "streamed"));
  const figures = [takesRows && plural(elements / size, "row"), plural(elements, "element"), plural(passes, "pass")];
  return (isExact ? "" : "up to ") + figures.filter(Boolean).join(", ");
}
