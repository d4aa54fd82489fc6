// Builds elements. A child that is no element becomes a text node, so nothing typed is ever markup.

/** `el("p.note", {title}, ...children)`. Null and false, as an attribute or a child, are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (present(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(present));
  return node;
}

const present = (value) => value !== null && value !== undefined && value !== false;

export const section = (title, aside, ...children) =>
  el("section", {}, el("header", {}, el("h3", {}, title), aside), children);

/** Pairs of a name and a value. */
export const pairs = (style, entries) =>
  el(`dl.${style}`, {}, entries.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))));

export const retryButton = (click) => el("button.quiet", { type: "button", click }, "Retry");

export function copyButton(label, text) {
  const button = el("button.quiet", { type: "button", "aria-live": "polite", click: copy }, label);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = "Copied";
    } catch {
      // Browsers give the clipboard to https and localhost only.
      button.textContent = "No clipboard here: select it and copy";
    }
    setTimeout(() => (button.textContent = label), 2500);
  }
  return button;
}
