// A form's controls, each with a place for its error. A form's state is the URLSearchParams of its address.

import { el } from "./dom.js";
import { number, plural } from "./format.js";
import * as typed from "./typed.js";

let serial = 0;

/** `path` is where the service says that a fault lies, such as "inputs.0.shape". */
export function field(label, control, { path = control.name, hint } = {}) {
  const id = (control.id = `field-${++serial}`);
  control.setAttribute("aria-describedby", `${id}-error ${id}-hint`);
  return el(
    "div.field",
    { "data-path": path },
    el("label", { for: id }, label),
    control,
    el("p.error", { id: `${id}-error` }),
    el("p.hint", { id: `${id}-hint` }, hint),
  );
}

const PLAIN = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const input = (name, value, placeholder) => el("input", { name, value, placeholder, ...PLAIN });

export const textarea = (name, value, rows) => el("textarea", { name, rows, ...PLAIN }, value);

/** A choice is a value, or [value, label]. A value that is not offered is added, for the service to judge. */
export function select(name, value, choices) {
  const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (value && !options.some(([offered]) => offered === value)) options.unshift([value, value]);
  return el("select", { name }, options.map(([offered, label]) => new Option(label, offered, false, offered === value)));
}

/** A select with no default: what a link leaves out is asked for, and not guessed. */
export const requiredSelect = (name, value, choices) => select(name, value, value ? choices : [["", "choose…"], ...choices]);

export const row = (...fields) => el("div.row", {}, fields);

/** Folded away, unless one of its controls is filled in. */
export function more(title, ...children) {
  const details = el("details", {}, el("summary", {}, title), children);
  details.open = [...details.querySelectorAll("[name]")].some((control) => control.value);
  return details;
}

export function chip(state, platforms) {
  const label = ({ name, cores, ub_bytes }) => `${name} · ${plural(cores, "core")} · ${number(ub_bytes)} B`;
  const choices = platforms.map((platform) => [platform.name, label(platform)]);
  return field("Chip", select("platform", state.get("platform") || "Ascend910B2", choices));
}

export const chipFigures = (state) =>
  more(
    "Other chip figures",
    row(
      field("Chip cores", input("platform.cores", state.get("platform.cores"), "the chip's")),
      field("UB bytes", input("platform.ub_bytes", state.get("platform.ub_bytes"), "the chip's")),
    ),
  );

export function platformOf(state) {
  const [cores, ub_bytes] = ["cores", "ub_bytes"].map((name) => typed.integer(state.get(`platform.${name}`)));
  const base = state.get("platform");
  return (cores ?? ub_bytes) === undefined ? base : { base, cores, ub_bytes };
}

/** An empty shape or dtype stays, since shapes and dtypes are paired by their order. */
export const stateOf = (form) =>
  new URLSearchParams([...new FormData(form)].filter(([name, value]) => value || name === "shape" || name === "dtype"));
