// What both tabs do: keep a form, its address and its result in step.

import { Latest } from "./api.js";
import { el } from "./dom.js";
import { clearErrors, showError } from "./errors.js";
import { stateOf } from "./fields.js";

const TYPING_MS = 200;

/** A subclass gives `examples`, `controls(state)` and `ask(state)`, which ends in `show` or `refuse`. */
export class Tab {
  latest = new Latest();
  /** The form as of its last edit, or undefined until the tab is first opened. */
  state;
  #timer;

  /** `address.write()` puts the state in this history entry; `address.step(change)` makes a new entry. */
  constructor(name, catalog, address) {
    Object.assign(this, { name, catalog, address, panel: document.getElementById(name) });
    this.form = this.panel.querySelector("form");
    this.cards = this.panel.querySelector(".cards");
    this.status = this.panel.querySelector(".status");
    this.retry = this.panel.querySelector(".retry");
    this.form.addEventListener("input", ({ target }) => this.#update(target.matches("select") ? 0 : TYPING_MS));
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.retry.addEventListener("click", () => this.#update(0));
  }

  /** `keepFirst` leaves the first field in place: a new select would forget the letters typed into it. */
  load(state = Object.values(this.examples)[0], { focus, keepFirst } = {}) {
    const examples = Object.entries(this.examples).map(([title, example], at) => {
      const load = () => this.load(example, { focus: `.examples button:nth-of-type(${at + 1})` });
      return el("button.quiet", { type: "button", click: () => this.address.step(load) }, title);
    });
    const kept = keepFirst ? 1 : 0;
    for (const child of [...this.form.children].slice(kept)) child.remove();
    const controls = this.controls(new URLSearchParams(state)).slice(kept);
    this.form.append(...controls, el("div.examples", {}, el("p", {}, "Examples"), examples));
    if (focus) this.form.querySelector(focus)?.focus();
    this.#update(0);
  }

  /** What is shown no longer answers the form. It stays, so that the page does not jump, but out of reach. */
  outdate() {
    this.latest.cancel();
    this.cards.setAttribute("aria-busy", "true");
    this.cards.inert = true;
    for (const button of this.cards.querySelectorAll("button")) button.disabled = true;
  }

  #update(delay) {
    this.state = stateOf(this.form);
    this.outdate();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.address.write();
      this.ask(this.state);
    }, delay);
  }

  show(status, cards) {
    this.#settle(status);
    this.cards.replaceChildren(...cards);
    this.cards.inert = false;
  }

  refuse(error) {
    this.#settle(undefined, error);
  }

  #settle(status, error) {
    clearErrors(this.form);
    this.status.textContent = error ? showError(this.form, error) : status;
    this.status.classList.toggle("refused", Boolean(error));
    this.cards.classList.toggle("refused", Boolean(error));
    this.retry.hidden = !error?.isPassing;
    this.cards.setAttribute("aria-busy", "false");
  }
}
