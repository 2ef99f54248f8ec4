// The address holds the view and what is selected in it, so links and the Back button work.

import { fileNumber } from "./data.js";
import { h } from "./dom.js";
import { placeName } from "./format.js";

/**
 * @param {string} view
 * @param {Record<string, string | number | undefined>} selection
 */
export function addressOf(view, selection = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(selection)) {
    if (value !== undefined) query.set(name, String(value));
  }
  return `#${view}?${query}`.replace(/\?$/, "");
}

export function currentRoute() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, query: new URLSearchParams(query) };
}

/**
 * @param {URLSearchParams} query
 * @param {string} name
 */
export function numberIn(query, name) {
  const text = query.get(name) ?? "";
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

/**
 * @param {SourceLine} at
 * @param {number} [kernel]
 */
export function sourceAddress(at, kernel) {
  return addressOf("source", { kernel, file: fileNumber(at.file), line: at.line });
}

/**
 * Plain text if the page knows nothing of the file.
 * @param {SourceLine} at
 * @param {number} [kernel]
 */
export function sourceLink(at, kernel) {
  const href = fileNumber(at.file) !== undefined && sourceAddress(at, kernel);
  return h("a", { href, title: at.file }, placeName(at));
}

/**
 * @param {string} text
 * @param {string} href
 */
export const linkButton = (text, href) => h("a", { class: "button", href }, text);
