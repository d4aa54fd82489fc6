// The plan tab's form, built from /v1/ops, and the request that it stands for.

import { el } from "./dom.js";
import { STARTERS } from "./examples.js";
import { chip, chipFigures, field, input, more, platformOf, requiredSelect, row, select, textarea } from "./fields.js";
import { stringify } from "./json.js";
import * as typed from "./typed.js";

const UNKNOWN = { attrs: [], min_inputs: 0n, max_inputs: 0n, dtypes: [], strategies: ["exact"] };
const PINS = ["cores", "tile", "buffering"];
const ANY_NUMBER = 64n; // an operator that takes this many inputs takes a list of like ones
const fold = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

export const operatorOf = (state, { ops }) =>
  ops.find(({ name, aliases }) => [name, ...aliases].map(fold).includes(fold(state.get("op") ?? ""))) ?? UNKNOWN;

function inputsOf(state) {
  const [shapes, dtypes] = [state.getAll("shape"), state.getAll("dtype")];
  const length = Math.max(shapes.length, dtypes.length);
  return Array.from({ length }, (_, at) => ({ shape: shapes[at] ?? "", dtype: dtypes[at] ?? dtypes[0] ?? "" }));
}

export function withInputs(state, inputs) {
  const others = [...state].filter(([name]) => !["shape", "dtype", "inputs"].includes(name));
  return new URLSearchParams([...others, ...inputs.flatMap(Object.entries)]);
}

/** One shape stands for all inputs, as in the API, unless `inputs=1` says that there is just one. */
const isShorthand = (state) => inputsOf(state).length === 1 && !state.has("inputs");

/** The operator's attributes, and any others that the address names. */
function attributesOf(state, op) {
  const named = [...state.keys()].filter((key) => key.startsWith("attrs.")).map((key) => key.slice(6));
  const others = named.filter((name) => !op.attrs.some((attr) => attr.name === name));
  return [...op.attrs, ...others.map((name) => ({ name, type: "", default: null }))];
}

const starterOf = (op) => new URLSearchParams(STARTERS.get(op.name));

/** The state with another operator. It keeps all that this one can take, and its starter gives the rest. */
function withOperator(state, name, catalog) {
  const [old, op] = [state, new URLSearchParams({ op: name })].map((each) => operatorOf(each, catalog));
  const starter = starterOf(op);
  const [shapes, dtypes] = [starter.getAll("shape"), starter.getAll("dtype")];
  // A condition, an index or a scale is of no use to the next operator.
  const roles = inputsOf(starterOf(old));
  const own = inputsOf(state).filter((_, at) => at === 0 ? roles[0]?.dtype !== "bool" : !roles[at]?.shape);
  const count = Math.max(Number(op.min_inputs), dtypes.length, op.max_inputs >= ANY_NUMBER ? own.length : 0);
  const inputs = Array.from({ length: count }, (_, at) => {
    const { shape, dtype } = own[at] ?? own[0] ?? {};
    // A blank stays open, and another spelling, such as fp16, is left for the service to judge.
    const isTaken = op.dtypes.includes(dtype) || (dtype !== undefined && !catalog.dtypes.includes(dtype));
    return { shape: shapes[at] || shape || "512,768", dtype: dtypes[at] || (isTaken ? dtype : op.dtypes[0]) };
  });
  const isKept = ([key, value]) =>
    key.startsWith("platform") ||
    PINS.includes(key) ||
    (key === "strategy" && op.strategies.includes(value)) ||
    op.attrs.some((attr) => key === `attrs.${attr.name}`);
  const settings = new Map([["op", name], ...starter, ...[...state].filter(isKept)]);
  return withInputs(settings, inputs);
}

function attributeField(attr, state, dtypes) {
  const name = `attrs.${attr.name}`;
  const usual = attr.default === null ? "optional" : `default: ${stringify(attr.default).replaceAll('"', "")}`;
  const blank = attr.required ? "required" : usual;
  const choices = attr.type === "dtype" ? dtypes : attr.type.split(" | ");
  // An input would drop the line breaks between an expression's statements.
  const box = attr.name === "expr" ? textarea(name, state.get(name), 3) : input(name, state.get(name), blank);
  const control = choices.length > 1 ? select(name, state.get(name), [["", blank], ...choices]) : box;
  return field(attr.name, control, { hint: attr.description });
}

/** `tab` is the plan tab, whose form the buttons rebuild. */
export function inputFields(state, tab) {
  const op = operatorOf(state, tab.catalog);
  const given = inputsOf(state);
  const inputs = given.length || !op.min_inputs ? given : [{ shape: "", dtype: "" }];
  const shapeOf = (at) => ({ focus: `[data-path="inputs.${at}.shape"] input` });
  const add = () => {
    const now = inputsOf(tab.state);
    tab.load(withInputs(tab.state, [...now, now.at(-1) ?? { shape: "", dtype: "" }]), shapeOf(now.length));
  };
  const remove = (at) => {
    const rest = inputsOf(tab.state).filter((_, nth) => nth !== at);
    const next = withInputs(tab.state, rest);
    if (rest.length === 1) next.set("inputs", "1");
    tab.load(next, shapeOf(Math.max(at - 1, 0)));
  };
  // An operator's `dtypes` are those of its data; a condition, an index or a scale has others.
  const dtypes = op.max_inputs === 1n ? op.dtypes : tab.catalog.dtypes;
  const rows = inputs.map(({ shape, dtype }, at) =>
    row(
      field(`Shape of x${at}`, input("shape", shape, "8,2048"), { path: `inputs.${at}.shape` }),
      field(`Dtype of x${at}`, requiredSelect("dtype", dtype, dtypes), { path: `inputs.${at}.dtype` }),
      inputs.length > op.min_inputs &&
        el("button.quiet", { type: "button", "aria-label": `Remove x${at}`, click: () => remove(at) }, "×"),
    ),
  );
  return el(
    "div.inputs",
    { "data-path": "inputs" },
    rows,
    state.get("inputs") === "1" && el("input", { type: "hidden", name: "inputs", value: "1" }),
    el("p.error"),
    inputs.length < op.max_inputs && el("button.quiet", { type: "button", id: "add-input", click: add }, "Add an input"),
  );
}

export function controls(state, tab) {
  const { catalog } = tab;
  const op = operatorOf(state, catalog);
  const operator = requiredSelect("op", op.name ?? state.get("op"), catalog.ops.map(({ name }) => name).sort());
  // This runs before the form's own listener, so `tab.state` still names the old operator.
  const change = () => tab.load(withOperator(tab.state, operator.value, catalog), { keepFirst: true });
  operator.addEventListener("input", () => tab.address.step(change));
  const attrs = attributesOf(state, op);
  const attrField = (attr) => attributeField(attr, state, catalog.dtypes);
  const folded = attrs.length > 4 ? attrs.filter((attr) => !attr.required) : [];
  return [
    field("Operator", operator),
    el("p.hint", {}, op.summary),
    inputFields(state, tab),
    el(
      "div",
      { "data-path": "attrs" },
      attrs.filter((attr) => !folded.includes(attr)).map(attrField),
      folded.length > 0 && more("More attributes", folded.map(attrField)),
      el("p.error"),
    ),
    chip(state, catalog.platforms),
    field("Strategy", select("strategy", state.get("strategy"), op.strategies), {
      hint: op.strategies.includes("cann") && "exact stays inside every tensor; cann is the vendor's, faults included",
    }),
    more(
      "Pins",
      row(
        field("Most cores", input("cores", state.get("cores"), "all")),
        field("Tile", input("tile", state.get("tile"), "auto")),
        field("Buffering", select("buffering", state.get("buffering"), [["", "auto"], "1", "2"])),
      ),
    ),
    chipFigures(state),
  ];
}

/** The first choice that is still open, as an error; undefined if there is none. */
export function unchosen(state) {
  if (!state.has("op")) return { path: ["op"], message: "choose one" };
  const at = inputsOf(state).findIndex(({ dtype }) => !dtype);
  if (at >= 0) return { path: ["inputs", String(at), "dtype"], message: "choose one" };
}

export function request(state, catalog) {
  const inputs = inputsOf(state);
  const value = ({ name, type }) => [name, typed.attribute(type, state.get(`attrs.${name}`))];
  return {
    op: state.get("op"),
    ...(isShorthand(state) ? inputs[0] : { inputs: inputs.length ? inputs : undefined }),
    attrs: Object.fromEntries(attributesOf(state, operatorOf(state, catalog)).map(value)),
    platform: platformOf(state),
    strategy: state.get("strategy"),
    ...Object.fromEntries(PINS.map((pin) => [pin, typed.integer(state.get(pin))])),
  };
}
