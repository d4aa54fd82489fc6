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
      choice("Kernel", "op", [["", "usual flat"], ["real", "vendor's Real"]]),
      choice("BUFFER_NUM", "buffering", [["", "2"], "1"]),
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
  };
}
