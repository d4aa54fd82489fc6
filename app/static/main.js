// Starts the page, switches its tabs, and keeps the request in the address: #plan?op=real&shape=...

import { call } from "./api.js";
import { CheckTab } from "./check-tab.js";
import { copyButton, retryButton } from "./dom.js";
import { PlanTab } from "./plan-tab.js";

function notify(message, ...buttons) {
  const notice = document.getElementById("notice");
  notice.replaceChildren(message, ...buttons);
  notice.hidden = !message;
}

function start(catalog) {
  const address = { write: writeAddress, step };
  const tabs = [new PlanTab("plan", catalog, address), new CheckTab("check", catalog, address)];
  const buttonOf = (tab) => document.getElementById(`tab-${tab.name}`);
  let current;

  // The request is in the fragment, which a browser sends to no server, and which can hold a whole header.
  const fragment = () => `#${current.name}?${String(current.state).replaceAll("%2C", ",")}`;

  function writeAddress() {
    history.replaceState(null, "", fragment());
    return location.href;
  }

  /** Makes a change that Back undoes. */
  function step(change) {
    writeAddress();
    const before = fragment();
    change();
    if (fragment() !== before) history.pushState(null, "", fragment());
    notify("");
  }

  /** With no query, a tab stays as it was left. An empty one gives its first example. */
  function open(chosen, query) {
    current = chosen;
    for (const tab of tabs) {
      tab.panel.hidden = tab !== chosen;
      Object.assign(buttonOf(tab), { ariaSelected: String(tab === chosen), tabIndex: tab === chosen ? 0 : -1 });
    }
    if (query !== undefined || !chosen.state) chosen.load(query || undefined);
  }

  function readAddress() {
    const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
    const tab = tabs.find((each) => each.name === name);
    open(tab ?? tabs[0], tab ? query : "");
    writeAddress();
    const read = current.state;
    const unused = [...new URLSearchParams(query)].filter(([key, value]) => value && !read.has(key)).map(([key]) => key);
    if (name && !tab) notify("This link names no tab of the page, so none of it was used.");
    else notify(unused.length ? `Not used from this link: ${unused.join(", ")}` : "");
  }

  for (const [at, tab] of tabs.entries()) {
    buttonOf(tab).addEventListener("click", () => step(() => open(tab)));
    buttonOf(tab).addEventListener("keydown", ({ key }) => {
      if (key !== "ArrowLeft" && key !== "ArrowRight") return;
      step(() => open(tabs[1 - at]));
      buttonOf(current).focus();
    });
  }
  document.getElementById("share").append(copyButton("Copy link", writeAddress));
  // Not hashchange, which comes later: a pending edit could overwrite the entry before it is read.
  addEventListener("popstate", readAddress);
  readAddress();
}

async function loadCatalog() {
  notify("");
  const [operators, chips] = await Promise.all([call("v1/ops"), call("v1/platforms")]);
  const error = operators.error ?? chips.error;
  if (error) return notify(`${error.message} `, retryButton(loadCatalog));
  const { ops } = operators.value;
  start({ ops, platforms: chips.value.platforms, dtypes: [...new Set(ops.flatMap((op) => op.dtypes))].sort() });
}

await loadCatalog();
