// The plan tab: the chosen strategy beside its counterpart, and the buttons that take the chosen plan further.

import { Latest } from "./api.js";
import { noteCard, planCard, simulationCard, sourceCard } from "./cards.js";
import { el, retryButton } from "./dom.js";
import { PLANS } from "./examples.js";
import { stateOf } from "./fields.js";
import { tensors } from "./format.js";
import { controls, inputFields, operatorOf, request, unchosen, withInputs } from "./plan-form.js";
import { Tab } from "./tab.js";
import { timeChart } from "./time.js";

/** A button that sends the chosen plan's request to a route, and the place where its reply goes. */
class Action {
  #latest = new Latest();
  #request;

  constructor({ button, place, title, route, body, card }) {
    this.button = document.getElementById(button);
    this.place = document.getElementById(place);
    const run = async () => {
      const heading = `${title} of ${this.#request.strategy}`;
      this.#latest.cancel();
      this.#show(noteCard(heading, "Working…"));
      const { value, error } = await this.#latest.call(route, body(this.#request));
      this.#show(error ? noteCard(heading, error.message, error.isPassing && retryButton(run)) : card(heading, value));
    };
    this.button.addEventListener("click", run);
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
    return controls(state, this);
  }

  outdate() {
    super.outdate();
    for (const action of this.#actions) action.offer(undefined);
  }

  async ask(state) {
    if (unchosen(state)) return this.refuse(unchosen(state));
    const chosen = request(state, this.catalog);
    const paired = operatorOf(state, this.catalog).strategies.includes("cann");
    const other = chosen.strategy === "cann" ? "exact" : "cann";
    const bodies = paired ? [chosen, { ...chosen, strategy: other }] : [chosen];
    const replies = await Promise.all(bodies.map((body) => this.latest.call("v1/plan", body)));
    const { value: plan, error } = replies[0];
    if (error) return this.refuse(error);
    if (!chosen.inputs && plan.inputs.length > 1) this.#spellOut(plan.inputs);
    const cards = replies.map(({ value, error }, at) =>
      error ? noteCard(other, error.message) : planCard(value, paired && at === 0, this.#timeOf(bodies[at])),
    );
    this.show(`${plan.op}: ${tensors(plan.inputs)} → ${tensors(plan.outputs)} on ${plan.platform.name}`, cards);
    this.retry.hidden = !replies.some(({ error }) => error?.isPassing);
    for (const action of this.#actions) action.offer(chosen);
  }

  /** Gives a row to each of the inputs that one shape stood for. */
  #spellOut(inputs) {
    const rows = inputs.map(({ shape, dtype }) => ({ shape: shape.join(",") || "[]", dtype }));
    const old = this.form.querySelector(".inputs");
    const focused = old.contains(document.activeElement) && document.activeElement.name;
    // What was typed stays as it is, since the user may still be typing.
    rows[0].shape = this.state.get("shape");
    old.replaceWith(inputFields(withInputs(this.state, rows), this));
    const again = focused && this.form.querySelector(`.inputs [name=${focused}]`);
    if (again) again.focus();
    if (focused === "shape") again.selectionStart = again.value.length;
    this.state = stateOf(this.form);
    this.address.write();
  }

  /** An element that fills itself with the estimate, so that the plan need not wait for it. */
  #timeOf(body) {
    const place = el("div.time");
    const fill = async () => {
      place.replaceChildren(el("p.note", {}, "Working…"));
      const { value, error } = await this.latest.call("v1/estimate", body);
      const failure = error && el("p.note", {}, `${error.message} `, error.isPassing && retryButton(fill));
      place.replaceChildren(...(error ? [failure] : timeChart(value)));
    };
    fill();
    return place;
  }
}
