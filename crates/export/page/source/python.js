// Python's syntax colours. Only a string in triple quotes reaches beyond its line.

import { h } from "../dom.js";
import { colouredLine } from "./highlight.js";

const PYTHON_KEYWORDS =
  "and as assert async await break class continue def del elif else except finally for from " +
  "global if import in is lambda nonlocal not or pass raise return try while with yield";
const SHORT_STRING = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;

const PYTHON_TOKENS = new RegExp(
  [
    String.raw`(?<directive>^\s*@[\w.]+)`,
    String.raw`(?<comment>#.*)`,
    String.raw`(?<literal>(?:\b[bfrBFR]{1,2})?(?:""".*?(?:"""|$)|'''.*?(?:'''|$)|${SHORT_STRING})|\b(?:\d[\w.]*|None\b|True\b|False\b))`,
    String.raw`(?<keyword>\b(?:${PYTHON_KEYWORDS.replaceAll(" ", "|")})\b)`,
  ].join("|"),
  "g",
);
/** Quotes in a comment or in a short string open nothing. */
const QUOTE_TOKENS = new RegExp(`#.*|""".*?"""|'''.*?'''|("""|''').*|${SHORT_STRING}`, "g");
const MAX_SCANNED_CHARS = 2000;

/** @type {WeakMap<string[], string[]>} */
const openQuotes = new WeakMap();

/** @param {string} path */
export const isPython = (path) => /\.py[iw]?$/.test(path);

/**
 * One line out of its context, in the colours of its file's language.
 * @param {string} text
 * @param {string} path
 */
export const colouredQuote = (text, path) =>
  colouredLine(text, isPython(path) ? PYTHON_TOKENS : undefined);

/**
 * Splits off the end of the string that these quotes opened on an earlier line.
 * @param {string} line
 * @param {string} quotes Empty if no string is open.
 */
function afterString(line, quotes) {
  const end = line.indexOf(quotes);
  const length = end < 0 ? line.length : end + quotes.length;
  return { string: line.slice(0, length), code: line.slice(length), isClosed: end >= 0 };
}

/**
 * For each line, the quotes that are open at its start.
 * @param {string[]} lines
 */
function quotesAtStarts(lines) {
  let open = "";
  return lines.map((line) => {
    const atStart = open;
    const { code, isClosed } = afterString(line, open);
    const tokens = [...code.slice(0, MAX_SCANNED_CHARS).matchAll(QUOTE_TOKENS)];
    if (isClosed) open = tokens.at(-1)?.[1] ?? "";
    return atStart;
  });
}

/**
 * @param {string[]} lines
 * @param {number} index
 */
export function colouredPython(lines, index) {
  const quotes = openQuotes.get(lines) ?? quotesAtStarts(lines);
  openQuotes.set(lines, quotes);
  const { string, code } = afterString(lines[index] ?? "", quotes[index] ?? "");
  return [string && h("span", "literal", string), ...colouredLine(code, PYTHON_TOKENS)];
}
