// Builds elements. All text goes through `plain` into text nodes, so no name can become markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | (() => void)>} Attributes */

/**
 * Shows control characters as symbols, and disarms those that reorder text.
 * @param {string} text
 */
export function plain(text) {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return character === "\t" ? character : String.fromCharCode(code < 32 ? 0x2400 + code : 0xfffd);
  });
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class. A function listens to that event.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value || value === 0) element.setAttribute(name, plain(String(value)));
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
export function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? plain(child) : child);
  }
}

/**
 * A sentence in which backticks mark code.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * What a view shows in place of data.
 * @param {string} title
 * @param {string[]} lines
 */
export function absent(title, ...lines) {
  const paragraphs = lines.map((line) => h("p", {}, prose(line)));
  return h("div", "absent", h("h2", {}, title), paragraphs);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function section(title, ...children) {
  return h("section", {}, h("h2", {}, title), ...children);
}

/**
 * A list of names and values, less the pairs that have no value.
 * @param {[string, Child][]} pairs
 */
export function factList(pairs) {
  const known = pairs.filter(([, value]) => value);
  const items = known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", "facts", items);
}

/** @typedef {{ share: number, color: string, title?: string }} Segment */

/**
 * A bar of parts, whose shares add up to 1 at most.
 * @param {Segment[]} segments
 */
export function bar(segments) {
  const shown = segments.filter(({ share }) => share > 0);
  const parts = shown.map(({ share, color, title }) =>
    h("i", { style: `width:${Math.min(share, 1) * 100}%;background:${color}`, title }),
  );
  return h("span", "bar", parts);
}

/**
 * A table's figure, with a small chart of it.
 * @param {string} text
 * @param {Node} chart
 */
export const gauge = (text, chart) => h("span", "gauge", chart, h("span", {}, text));

/**
 * One entry of a legend.
 * @param {string} color
 * @param {Child[]} text
 */
export function swatch(color, ...text) {
  return h("span", "swatch", h("i", { style: `background:${color}` }), text);
}
