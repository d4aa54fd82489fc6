// Starts the page, switches its tabs, and keeps the request in the address: #plan?op=real&shape=...

import { call } from "./api.js";
import { CheckTab } from "./check-tab.js";
import { copyButton } from "./dom.js";
import { PlanTab } from "./plan-tab.js";

function notify(message) {
  Object.assign(document.getElementById("notice"), { textContent: message, hidden: !message });
}

function start(catalog) {
  const tabs = [new PlanTab("plan", catalog, writeAddress), new CheckTab("check", catalog, writeAddress)];
  const buttonOf = (tab) => document.getElementById(`tab-${tab.name}`);
  let current;

  // The request is in the fragment, which a browser sends to no server, and which can hold a whole header.
  function writeAddress() {
    history.replaceState(null, "", `#${current.name}?${String(current.state).replaceAll("%2C", ",")}`);
    return location.href;
  }

  /** With no query, a tab stays as it was left. An empty one gives its first example. */
  function open(chosen, query) {
    current = chosen;
    for (const tab of tabs) {
      tab.panel.hidden = tab !== chosen;
      Object.assign(buttonOf(tab), { ariaSelected: String(tab === chosen), tabIndex: tab === chosen ? 0 : -1 });
    }
    if (query !== undefined || !chosen.form.length) chosen.load(query || undefined);
    writeAddress();
  }

  function readAddress() {
    const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
    const tab = tabs.find((each) => each.name === name);
    open(tab ?? tabs[0], tab ? query : "");
    const read = current.state;
    const unused = [...new URLSearchParams(query)].filter(([key, value]) => value && !read.has(key)).map(([key]) => key);
    if (name && !tab) notify("This link names no tab of the page, so none of it was used.");
    else notify(unused.length ? `Not used from this link: ${unused.join(", ")}` : "");
  }

  for (const [at, tab] of tabs.entries()) {
    buttonOf(tab).addEventListener("click", () => open(tab));
    buttonOf(tab).addEventListener("keydown", ({ key }) => {
      if (key !== "ArrowLeft" && key !== "ArrowRight") return;
      open(tabs[1 - at]);
      buttonOf(current).focus();
    });
  }
  document.getElementById("share").append(copyButton("Copy link", writeAddress));
  addEventListener("hashchange", readAddress);
  readAddress();
}

const [operators, chips] = await Promise.all([call("v1/ops"), call("v1/platforms")]);
const error = operators.error ?? chips.error;
if (error) notify(error.message);
else {
  const { ops } = operators.value;
  start({ ops, platforms: chips.value.platforms, dtypes: [...new Set(ops.flatMap((op) => op.dtypes))].sort() });
}
