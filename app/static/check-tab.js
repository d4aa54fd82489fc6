// The check tab: a pasted tiling, the checker's report on it, and its fields as they were decoded.

import { reportCard, verdict } from "./cards.js";
import { controls, request } from "./check-form.js";
import { relabelled } from "./errors.js";
import { CHECKS } from "./examples.js";
import { plural, tensors } from "./format.js";
import { meaningsCard } from "./meanings.js";
import { Tab } from "./tab.js";

export class CheckTab extends Tab {
  examples = CHECKS;
  #decoded = document.getElementById("decoded");

  controls(state) {
    return controls(state, this.catalog);
  }

  async ask(state) {
    const body = request(state);
    const { fields, struct, struct_name, names } = body;
    const [decoded, { value: report, error }] = await Promise.all([
      this.latest.call("v1/decode", { fields, struct, struct_name, names }),
      this.latest.call("v1/check", body),
    ]);
    this.#showFields(body.op !== "matmul" && decoded.value, names);
    if (error) return this.refuse(error);
    for (const finding of report.findings) finding.message = relabelled(this.form, finding.message);
    const launch = `${plural(report.block_dim, "block")} on ${report.platform.name}`;
    this.show(`${tensors([report])} in ${launch}: ${verdict(report)}`, [reportCard(report)]);
    this.retry.hidden = !decoded.error?.isPassing;
  }

  /** A choice goes into the form's field names, and so into the request and the link. */
  #showFields(decoded, names) {
    const chosen = new Map(Object.entries(names ?? {}));
    const choose = (field, meaning) => {
      if (meaning) chosen.set(field, meaning);
      else chosen.delete(field);
      const control = this.form.elements.names;
      control.value = [...chosen].map((pair) => pair.join("=")).join(", ");
      control.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const menus = () => [...this.#decoded.querySelectorAll("select")];
    const focused = menus().indexOf(document.activeElement);
    this.#decoded.replaceChildren(...(decoded ? [meaningsCard(decoded, chosen, choose)] : []));
    menus()[focused]?.focus({ preventScroll: true });
  }
}
