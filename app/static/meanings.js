// The fields that were read from a pasted tiling, each with a menu of what it may mean.

import { card } from "./cards.js";
import { el } from "./dom.js";
import { number, plural } from "./format.js";

const MOST_FIELDS = 200;

function menu({ name, meaning }, vocabularies, isChosen, choose) {
  const option = (known) => new Option(`${known.name}: ${known.meaning}`, known.name);
  const select = el(
    "select",
    { "aria-label": `Meaning of ${name}`, input: () => choose(name, select.value) },
    // Without a choice, a name that the checker knows keeps its usual meaning.
    (!meaning || isChosen) && new Option("not chosen", ""),
    vocabularies.map(({ name: label, fields }) => el("optgroup", { label }, fields.map(option))),
  );
  select.value = meaning ?? "";
  if (select.selectedIndex < 0) select.add(new Option(meaning, meaning, true, true));
  return select;
}

/** `chosen` holds the meanings that the user gave, by field. `choose(field, meaning)` changes one. */
export function meaningsCard({ fields, missing, vocabulary, vocabularies }, chosen, choose) {
  const closestFirst = [...vocabularies].sort((a, b) => (b.name === vocabulary) - (a.name === vocabulary));
  const line = (field) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, field.name),
      el("td", {}, typeof field.value === "string" ? field.value : number(field.value)),
      el("td", {}, menu(field, closestFirst, chosen.has(field.name), choose)),
    );
  const lacking = vocabulary ? missing.length > 0 && `Still needed: ${missing.join(", ")}.` : "None of these names is known.";
  return card(
    "Your fields",
    null,
    lacking && el("p.warn", {}, `${lacking} Choose what each of your fields means.`),
    el("div", {}, el("table.meanings", {}, fields.slice(0, MOST_FIELDS).map(line))),
    fields.length > MOST_FIELDS && el("p.note", {}, `And ${plural(fields.length - MOST_FIELDS, "more field")}.`),
  );
}
