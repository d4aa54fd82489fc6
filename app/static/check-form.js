// The check tab's form, and the request that it stands for.

import { chip, chipFigures, field, input, more, platformOf, requiredSelect, row, select, textarea } from "./fields.js";
import * as typed from "./typed.js";

export function controls(state, catalog) {
  const line = (label, name, placeholder) => field(label, input(name, state.get(name), placeholder));
  const choice = (label, name, choices) => field(label, select(name, state.get(name), choices));
  return [
    field("Tiling fields", textarea("fields", state.get("fields"), 7), {
      hint: "A log line of name=value pairs, or JSON. With a tiling header, also a dump of its bytes",
    }),
    row(line("Shape", "shape", "8,2048"), field("Dtype", requiredSelect("dtype", state.get("dtype"), catalog.dtypes))),
    row(line("block_dim", "block_dim", "from a field"), choice("Copies", "copy", ["DataCopy", "DataCopyPad"])),
    row(line("UB bytes/element", "ub_bytes_per_element", "unchecked"), line("Fixed UB bytes", "ub_fixed_bytes", "0")),
    chip(state, catalog.platforms),
    row(
      choice("Kernel", "op", [["", "usual flat"], ["real", "vendor's Real"], ["matmul", "MatMul"]]),
      choice("BUFFER_NUM", "buffering", [["", "2"], "1"]),
    ),
    more(
      "MatMul",
      row(line("Shape of B", "shape_b", "Shape is A's"), choice("Bias", "bias", [["", "none"], "float16", "bfloat16", "float32", "int32"])),
      row(
        choice("Transposed", "transposed", [["", "neither"], "A", "B", ["AB", "both"]]),
        choice("Template", "template", [["", "any"], ["mdl", "MDL"], ["norm", "Norm"]]),
      ),
    ),
    more(
      "Your struct and names",
      field("Tiling header", textarea("struct", state.get("struct"), 6)),
      line("Struct name", "struct_name", "if the header has several"),
      line("Field names", "names", "yours=tileDataNum, ..."),
    ),
    chipFigures(state),
  ];
}

/** Without the shapes, the sizes are the tiling's own. */
function product(state) {
  const [a, b, dtype, bias, template] = ["shape", "shape_b", "dtype", "bias", "template"].map((key) => typed.text(state.get(key)));
  const [transA, transB] = ["A", "B"].map((name) => (state.get("transposed") ?? "").includes(name));
  const columns = b?.match(/\d+/g)?.at(transB ? -2 : -1) ?? "1";
  const inputs = [{ shape: a, dtype }, { shape: b, dtype }, ...(bias ? [{ shape: columns, dtype: bias }] : [])];
  return { attrs: { transA, transB }, template, ...(b && { inputs, shape: undefined, dtype: undefined }) };
}

export function request(state) {
  const read = (reader, ...keys) => Object.fromEntries(keys.map((key) => [key, reader(state.get(key))]));
  return {
    fields: state.get("fields") ?? "",
    struct: state.get("struct") ?? undefined, // not trimmed, since its errors give line numbers
    platform: platformOf(state),
    ...read(typed.text, "shape", "dtype", "copy", "op", "struct_name"),
    ...read(typed.integer, "block_dim", "ub_fixed_bytes", "buffering"),
    ...read(typed.number, "ub_bytes_per_element"),
    ...read(typed.names, "names"),
    ...(state.get("op") === "matmul" && product(state)),
  };
}
