// Light or dark: the system's choice until the reader makes another.

import { h } from "./dom.js";

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

export function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => setTheme(system.matches));
  setTheme(system.matches);
  const click = () => setTheme(document.documentElement.dataset.theme !== "dark");
  const title = "Switch between light and dark";
  return h("button", { class: "theme", title, "aria-label": title, click }, h("i"));
}

/** The theme's colours, for drawing on a canvas. */
export function themeColors() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const get = (name) => style.getPropertyValue(`--${name}`).trim();
  return {
    text: get("text"),
    muted: get("muted"),
    line: get("line"),
    faint: get("faint"),
    surface: get("surface"),
    accent: get("accent"),
    hot: get("hot"),
    lightness: get("slice"),
    vividness: get("vivid"),
    font: `12px ${get("sans")}`,
  };
}
