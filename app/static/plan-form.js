// The plan tab's form, built from /v1/ops, and the request that it stands for.

import { el } from "./dom.js";
import { STARTERS } from "./examples.js";
import { chip, chipFigures, field, input, more, platformOf, row, select } from "./fields.js";
import { stringify } from "./json.js";
import * as typed from "./typed.js";

const UNKNOWN = { attrs: [], min_inputs: 0n, max_inputs: 0n, dtypes: [], strategies: ["exact"] };
const fold = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

export const operatorOf = (state, { ops }) =>
  ops.find(({ name, aliases }) => [name, ...aliases].map(fold).includes(fold(state.get("op") ?? ""))) ?? UNKNOWN;

function inputsOf(state) {
  const [shapes, dtypes] = [state.getAll("shape"), state.getAll("dtype")];
  const length = Math.max(shapes.length, dtypes.length);
  return Array.from({ length }, (_, at) => ({ shape: shapes[at] ?? "", dtype: dtypes[at] ?? dtypes[0] }));
}

function withInputs(state, inputs) {
  const others = [...state].filter(([name]) => name !== "shape" && name !== "dtype");
  return new URLSearchParams([...others, ...inputs.flatMap(Object.entries)]);
}

/** The operator's attributes, and any others that the address names. */
function attributesOf(state, op) {
  const named = [...state.keys()].filter((key) => key.startsWith("attrs.")).map((key) => key.slice(6));
  const others = named.filter((name) => !op.attrs.some((attr) => attr.name === name));
  return [...op.attrs, ...others.map((name) => ({ name, type: "", default: null }))];
}

/** The state for a newly chosen operator. It keeps the chip, and the first input where that can serve. */
function started(state, catalog) {
  const op = operatorOf(state, catalog);
  const kept = [...state].filter(([name]) => name === "op" || name.startsWith("platform"));
  const starter = new URLSearchParams(STARTERS.get(op.name));
  const [shapes, dtypes] = [starter.getAll("shape"), starter.getAll("dtype")];
  const dtype = op.dtypes.includes(state.get("dtype")) ? state.get("dtype") : op.dtypes[0];
  const inputs = Array.from({ length: Math.max(Number(op.min_inputs), dtypes.length) }, (_, at) => ({
    shape: shapes[at] ?? (state.get("shape") || "512,768"),
    dtype: dtypes[at] ?? dtype,
  }));
  return withInputs(new URLSearchParams([...kept, ...starter]), inputs);
}

function attributeField(attr, state, dtypes) {
  const name = `attrs.${attr.name}`;
  const usual = attr.default === null ? "optional" : `default: ${stringify(attr.default).replaceAll('"', "")}`;
  const blank = attr.required ? "required" : usual;
  const choices = attr.type === "dtype" ? dtypes : attr.type.split(" | ");
  const control =
    choices.length > 1 ? select(name, state.get(name), [["", blank], ...choices]) : input(name, state.get(name), blank);
  return field(attr.name, control, { hint: attr.description });
}

function inputFields(state, op, dtypes, change) {
  const inputs = inputsOf(state);
  const button = (label, attributes, edit) => {
    const click = () => change((now) => withInputs(now, edit(inputsOf(now))), { focus: "[name=shape]" });
    return el("button.quiet", { type: "button", click, ...attributes }, label);
  };
  const rows = inputs.map(({ shape, dtype }, at) =>
    row(
      field(`Shape of x${at}`, input("shape", shape, "8,2048"), { path: `inputs.${at}.shape` }),
      // `dtypes` lists those of the data; a condition, an index or a scale has others.
      field(`Dtype of x${at}`, select("dtype", dtype, op.max_inputs > 1n ? dtypes : op.dtypes), {
        path: `inputs.${at}.dtype`,
      }),
      inputs.length > op.min_inputs &&
        button("×", { "aria-label": `Remove x${at}` }, (list) => list.filter((_, nth) => nth !== at)),
    ),
  );
  const another = (list) => [...list, list.at(-1) ?? { shape: "", dtype: op.dtypes[0] }];
  const add = inputs.length < op.max_inputs && button("Add an input", { id: "add-input" }, another);
  return el("div.inputs", { "data-path": "inputs" }, rows, el("p.error"), add);
}

/** `change(edit, options)` rebuilds the form from `edit(its state)`, with the options of `Tab.load`. */
export function controls(state, catalog, change) {
  const op = operatorOf(state, catalog);
  const operator = select("op", op.name ?? state.get("op"), catalog.ops.map(({ name }) => name).sort());
  operator.addEventListener("input", () => change((now) => started(now, catalog), { keepFirst: true }));
  const attrs = attributesOf(state, op);
  const attrField = (attr) => attributeField(attr, state, catalog.dtypes);
  const folded = attrs.length > 4 ? attrs.filter((attr) => !attr.required) : [];
  return [
    field("Operator", operator),
    el("p.hint", {}, op.summary),
    inputFields(state, op, catalog.dtypes, change),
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

export function request(state, catalog) {
  const inputs = inputsOf(state);
  const value = ({ name, type }) => [name, typed.attribute(type, state.get(`attrs.${name}`))];
  return {
    op: state.get("op"),
    inputs: inputs.length ? inputs : undefined,
    attrs: Object.fromEntries(attributesOf(state, operatorOf(state, catalog)).map(value)),
    platform: platformOf(state),
    strategy: state.get("strategy"),
    ...Object.fromEntries(["cores", "tile", "buffering"].map((pin) => [pin, typed.integer(state.get(pin))])),
  };
}
