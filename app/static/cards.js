// Each kind of reply, as a card.

import { budget } from "./budget.js";
import { coresChart, planChart } from "./cores.js";
import { comparison, cubeBudgets, cubeGrid } from "./cube.js";
import { copyButton, el, pairs, section } from "./dom.js";
import { number, plural } from "./format.js";
import { stringify } from "./json.js";

export const card = (title, aside, ...children) =>
  el("article.card", { "aria-label": title }, el("header", {}, el("h2", {}, title), aside), children);

const figure = ([name, value]) => [name, typeof value === "string" ? value : number(value)];
const figures = (values) => pairs("figures", Object.entries(values).map(figure));

export function verdict({ findings }) {
  const counts = ["error", "warning"].map((kind) => [findings.filter(({ severity }) => severity === kind).length, kind]);
  return counts.filter(([count]) => count).map(([count, kind]) => plural(count, kind)).join(", ") || "no findings";
}

function badge(result) {
  const [style, sign] = !result.ok ? ["bad", "✕"] : result.findings.length ? ["warn", "!"] : ["good", "✓"];
  const codes = [...new Set(result.findings.map(({ code }) => code))].join(", ");
  return el(`span.badge.${style}`, {}, `${sign} ${verdict(result)}${codes && `: ${codes}`}`);
}

function findingList({ findings }) {
  const items = findings.map(({ severity, code, message }) => {
    const [first, ...rest] = message.split("\n");
    const advice = rest.map((line) => el("p", {}, line));
    return el(severity === "error" ? "li.bad" : "li.warn", {}, el("b", {}, `${severity}[${code}]`), ` ${first}`, advice);
  });
  return el("ul.findings", {}, items);
}

function fieldList({ fields, findings }) {
  const fixes = new Map(findings.flatMap(({ fix }) => Object.entries(fix ?? {})));
  const shown = (name, value) =>
    fixes.has(name) ? el("mark", {}, `${number(value)} → ${number(fixes.get(name))}`) : number(value);
  return pairs("struct", Object.entries(fields).map(([name, value]) => [name, shown(name, value)]));
}

export const noteCard = (title, message, aside) => card(title, aside, el("p.note", {}, message));

/** Every card of a plan has the same rows, so that two line up side by side. */
export function planCard(plan, chosen, time) {
  const { block_dim, tiling_key, workspace_size, buffering, tiling_data: hex } = plan;
  const words = (hex.match(/.{1,16}/g) ?? []).map((word) => el("span", {}, word));
  return card(
    plan.strategy,
    [chosen && el("span.chosen", {}, "chosen"), badge(plan)],
    figures({ block_dim, tiling_key: String(tiling_key), workspace_size, buffering }),
    plan.cube ? cubeBudgets(plan.cube) : budget(plan.ub, plan.platform.ub_bytes),
    section("Cores", null, plan.cube ? cubeGrid(plan.cube) : planChart(plan)),
    section("Findings", null, plan.findings.length ? findingList(plan) : el("p.note", {}, "None.")),
    section("Estimated time", null, time),
    section("Tiling struct", copyButton("Copy fields", () => stringify(plan.fields)), fieldList(plan)),
    section(`Tiling data, ${hex.length / 2} B`, copyButton("Copy hex", () => hex), el("code.hex", {}, words)),
  );
}

export function reportCard(report) {
  const cores = report.cube ? cubeGrid(report.cube) : report.coverage && coresChart(report.coverage);
  return card(
    "Report",
    badge(report),
    findingList(report),
    report.assumes && el("p.note", {}, `Assumed: ${report.assumes}`),
    report.unchecked.length > 0 && el("p.note", {}, `Not checked from what was given: ${report.unchecked.join(", ")}.`),
    report.comparison && comparison(report.comparison),
    section("Cores", null, cores || "The launch fails, so no core runs."),
    report.cube && cubeBudgets(report.cube),
    section("Fields, as they were read", null, fieldList(report)),
  );
}

export function simulationCard(title, result) {
  const same = result.compared && result.ok;
  const note = same && el("p.note", {}, "On random inputs, the outputs match the NumPy reference.");
  return card(title, badge(result), note, findingList(result), figures(result.stats));
}

export function sourceCard(title, { files }) {
  const paths = Object.keys(files);
  const code = el("pre.source", { tabindex: 0, role: "region", "aria-label": "Source text" });
  const show = () => (code.textContent = files[picker.value]);
  const picker = el("select", { "aria-label": "File", input: show }, paths.map((path) => new Option(path)));
  // The longest file under op_kernel holds the kernel itself.
  const weight = (path) => files[path].length * path.includes("op_kernel");
  picker.value = paths.reduce((best, path) => (weight(path) > weight(best) ? path : best));
  show();
  return card(title, [picker, copyButton("Copy file", () => files[picker.value])], code);
}
