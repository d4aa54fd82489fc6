// The plan tab: the chosen strategy beside its counterpart, and the buttons that take the chosen plan further.

import { Latest } from "./api.js";
import { noteCard, planCard, simulationCard, sourceCard } from "./cards.js";
import { el } from "./dom.js";
import { PLANS } from "./examples.js";
import { tensors } from "./format.js";
import { controls, operatorOf, request } from "./plan-form.js";
import { Tab } from "./tab.js";

/** A button that sends the chosen plan's request to a route, and the place where its reply goes. */
class Action {
  #latest = new Latest();
  #request;

  constructor({ button, place, title, route, body, card }) {
    this.button = document.getElementById(button);
    this.place = document.getElementById(place);
    this.button.addEventListener("click", () => {
      const heading = `${title} of ${this.#request.strategy}`;
      this.#show(noteCard(heading, "Working…"));
      this.#latest.ask(route, [body(this.#request)], ({ value, error }) =>
        this.#show(error ? noteCard(heading, error.message) : card(heading, value)),
      );
    });
  }

  #show(card) {
    const close = () => {
      this.offer(this.#request);
      this.button.focus();
    };
    card.querySelector("header").append(el("button.quiet", { click: close }, "Close"));
    this.place.replaceChildren(card);
  }

  /** With no request, the button is off. */
  offer(request) {
    this.#latest.cancel();
    this.#request = request;
    this.button.disabled = !request;
    this.place.replaceChildren();
  }
}

export class PlanTab extends Tab {
  examples = PLANS;
  #actions = [
    new Action({
      button: "simulate",
      place: "simulation",
      title: "Simulation",
      route: "v1/simulate",
      body: (plan) => plan,
      card: simulationCard,
    }),
    new Action({
      button: "source",
      place: "files",
      title: "Source",
      route: "v1/generate",
      body: (plan) => ({ requests: [plan] }),
      card: sourceCard,
    }),
  ];

  controls(state) {
    return controls(state, this.catalog, (edit, options) => this.load(edit(this.state), options));
  }

  outdate() {
    super.outdate();
    for (const action of this.#actions) action.offer(undefined);
  }

  ask(state) {
    const chosen = request(state, this.catalog);
    const paired = operatorOf(state, this.catalog).strategies.includes("cann");
    const other = chosen.strategy === "cann" ? "exact" : "cann";
    const bodies = paired ? [chosen, { ...chosen, strategy: other }] : [chosen];
    this.latest.ask("v1/plan", bodies, ({ value: plan, error }, beside) => {
      if (error) return this.refuse(error);
      const cards = [planCard(plan, paired)];
      if (beside) cards.push(beside.error ? noteCard(other, beside.error.message) : planCard(beside.value, false));
      this.show(`${plan.op}: ${tensors(plan.inputs)} → ${tensors(plan.outputs)} on ${plan.platform.name}`, cards);
      for (const action of this.#actions) action.offer(chosen);
    });
  }
}
