// What both tabs do: keep a form, its address and its result in step.

import { Latest } from "./api.js";
import { el } from "./dom.js";
import { showError, stateOf } from "./fields.js";

const TYPING_MS = 200;

/** A subclass gives `examples`, `controls(state)` and `ask(state)`, which ends in `show` or `refuse`. */
export class Tab {
  latest = new Latest();
  #timer;

  constructor(name, catalog, onChange) {
    Object.assign(this, { name, catalog, onChange, panel: document.getElementById(name) });
    this.form = this.panel.querySelector("form");
    this.cards = this.panel.querySelector(".cards");
    this.status = this.panel.querySelector(".status");
    this.form.addEventListener("input", ({ target }) => this.#update(target.matches("select") ? 0 : TYPING_MS));
    this.form.addEventListener("submit", (event) => event.preventDefault());
  }

  get state() {
    return stateOf(this.form);
  }

  /** `keepFirst` leaves the first field in place: a new select would forget the letters typed into it. */
  load(state = Object.values(this.examples)[0], { focus, keepFirst } = {}) {
    const again = (at) => ({ focus: `.examples button:nth-of-type(${at + 1})` });
    const examples = Object.entries(this.examples).map(([title, example], at) =>
      el("button.quiet", { type: "button", click: () => this.load(example, again(at)) }, title),
    );
    const kept = keepFirst ? 1 : 0;
    for (const child of [...this.form.children].slice(kept)) child.remove();
    const controls = this.controls(new URLSearchParams(state)).slice(kept);
    this.form.append(...controls, el("div.examples", {}, el("p", {}, "Examples"), examples));
    if (focus) this.form.querySelector(focus)?.focus();
    this.#update(0);
  }

  /** What is shown no longer answers the form. */
  outdate() {
    this.latest.cancel();
    this.cards.setAttribute("aria-busy", "true");
  }

  #update(delay) {
    this.outdate();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.onChange();
      this.ask(this.state);
    }, delay);
  }

  show(status, cards) {
    this.#settle(status);
    this.cards.replaceChildren(...cards);
  }

  /** The last result stays, faded and out of reach, so that the page does not jump during typing. */
  refuse(error) {
    this.#settle(error.message, error);
  }

  #settle(status, error) {
    showError(this.form, error);
    this.status.textContent = status;
    this.status.classList.toggle("refused", Boolean(error));
    this.cards.inert = Boolean(error);
    this.cards.setAttribute("aria-busy", "false");
  }
}
