// The frame around the views.

import { report, summary } from "./data.js";
import { fill, h, plain } from "./dom.js";
import { baseName } from "./format.js";
import { addressOf, currentRoute } from "./route.js";
import { sourceView } from "./source/view.js";
import { themeButton } from "./theme.js";
import { timelineView } from "./timeline/view.js";
import { findingsView } from "./views/findings.js";
import { kernelsView } from "./views/kernels.js";
import { motionView } from "./views/motion.js";
import { rangesView } from "./views/ranges.js";
import { tasksView } from "./views/tasks.js";

/** @type {[string, string, (main: HTMLElement, query: URLSearchParams) => void][]} */
const VIEWS = [
  ["findings", "Findings", findingsView],
  ["timeline", "Timeline", timelineView],
  ["source", "Source", sourceView],
  ["kernels", "Kernels", kernelsView],
  ["motion", "Data motion", motionView],
  ["ranges", "Ranges and calls", rangesView],
  ["tasks", "Tasks", tasksView],
];

function start() {
  const tabs = VIEWS.map(([name, title], index) =>
    h("a", { href: addressOf(name), title: `Key ${index + 1}` }, title),
  );
  const [program = "", ...rest] = summary.command;
  const command = h("span", { class: "command", title: summary.command.join(" ") });
  fill(command, h("b", {}, baseName(program)), ` ${rest.join(" ")}`);
  const brand = h("span", { class: "brand", title: `warplens ${report.version}` }, "warplens");
  const main = h("main", { tabindex: -1 });
  const navigation = h("nav", { "aria-label": "Views" }, tabs);
  document.body.prepend(h("header", {}, brand, navigation, command, themeButton()), main);
  document.title = plain(`${baseName(program)} · warplens`);

  const show = () => {
    const { view, query } = currentRoute();
    const found = VIEWS.findIndex(([name]) => name === view);
    const chosen = Math.max(0, found);
    tabs.forEach((tab, index) => (tab.ariaCurrent = index === chosen ? "page" : null));
    main.focus();
    main.scrollTop = 0;
    VIEWS[chosen][2](main, query);
  };
  addEventListener("hashchange", show);
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    tabs[Number(event.key) - 1]?.click();
    if (event.key === "/") {
      event.preventDefault();
      main.querySelector("input")?.focus();
    }
  });
  show();
}

start();
