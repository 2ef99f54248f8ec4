// Just enough colour to read C, CUDA, Fortran and PTX by, one line at a time.

import { h } from "../dom.js";

const MAX_LINE_CHARS = 1000;
const MAX_COMMENT_LINES = 60;
const COMMENT_END = /(?<comment>^.*?\*\/|^.+)/g;
const KEYWORDS =
  "auto bool break case char class const constexpr continue def do double elif else end extern " +
  "float for function if import inline int long namespace return short size_t sizeof static " +
  "struct subroutine switch template then typedef typename unsigned using void volatile while";

const SOURCE_TOKENS = new RegExp(
  [
    String.raw`(?<directive>^\s*(?:#[a-z]|!\$).*)`,
    String.raw`(?<comment>//.*|/\*.*?(?:\*/|$)|(?:^|\s)# .*|^\s*! .*)`,
    String.raw`(?<literal>"(?:\\.|[^"\\])*"|\b\d[\w.]*)`,
    String.raw`(?<keyword>\b(?:__\w+__|${KEYWORDS.replaceAll(" ", "|")})\b)`,
  ].join("|"),
  "g",
);

export const PTX_TOKENS =
  /(?<comment>^\S.*)|(?<directive>(?<=^ +(?:@\S+ )?)(?:ld|st|atom|red|cp)(?!\.param)[\w.:]*)|(?<keyword>(?<=^ +(?:@\S+ )?)[a-z][\w.:]*)/g;

/** @param {string} whole */
export function colouredLine(whole, tokens = SOURCE_TOKENS) {
  const text = whole.length > MAX_LINE_CHARS ? `${whole.slice(0, MAX_LINE_CHARS)}…` : whole;
  /** @type {(string | Node)[]} */
  const parts = [];
  let reached = 0;
  for (const match of text.matchAll(tokens)) {
    const [kind] = Object.entries(match.groups ?? {}).find(([, part]) => part) ?? [];
    parts.push(text.slice(reached, match.index), h("span", kind, match[0]));
    reached = match.index + match[0].length;
  }
  return [...parts, text.slice(reached)];
}

/**
 * One line of a file, which may lie within a comment that an earlier one opened.
 * @param {string[]} lines
 * @param {number} index
 */
export function colouredLineOf(lines, index) {
  const before = lines.slice(Math.max(0, index - MAX_COMMENT_LINES), index).reverse();
  const edge = before.find((line) => /^\s*\/\*|\*\//.test(line));
  const isInComment = edge !== undefined && !edge.includes("*/");
  return colouredLine(lines[index] ?? "", isInComment ? COMMENT_END : SOURCE_TOKENS);
}
