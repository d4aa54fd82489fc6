// The check tab: a pasted tiling, and the checker's report on it.

import { reportCard, verdict } from "./cards.js";
import { controls, request } from "./check-form.js";
import { CHECKS } from "./examples.js";
import { plural, tensors } from "./format.js";
import { Tab } from "./tab.js";

export class CheckTab extends Tab {
  examples = CHECKS;

  controls(state) {
    return controls(state, this.catalog);
  }

  ask(state) {
    this.latest.ask("v1/check", [request(state)], ({ value: report, error }) => {
      if (error) return this.refuse(error);
      const launch = `${plural(report.block_dim, "block")} on ${report.platform.name}`;
      this.show(`${tensors([report])} in ${launch}: ${verdict(report)}`, [reportCard(report)]);
    });
  }
}
