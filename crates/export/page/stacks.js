// Reads the report's table of stacks, and shows one stack as a list.

import { report } from "./data.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { sourceLink } from "./route.js";

/**
 * The frames of a node's stack, outermost first.
 * @param {number} node
 */
export function framesOf(node) {
  const { nodes, frames } = report.stacks;
  const stack = [];
  for (; node !== 0; node = nodes[node][0]) stack.push(frames[nodes[node][1]]);
  return stack.reverse();
}

/**
 * Innermost first. Each run of several library frames is folded, and opens with a click.
 * @param {number} node
 */
export function stackList(node) {
  const frames = framesOf(node).reverse();
  /** @type {StackFrame[][]} */
  const runs = [];
  frames.forEach((frame, index) => {
    if (frame.is_library && frames[index - 1]?.is_library) runs[runs.length - 1].push(frame);
    else runs.push([frame]);
  });
  /** @param {StackFrame} frame */
  const line = ({ name, location, is_library }) =>
    h(
      "div",
      { class: is_library && "muted" },
      h("code", { title: name }, name),
      location && sourceLink(location),
    );
  /** @param {StackFrame[]} run */
  const folded = (run) =>
    h("details", "muted", h("summary", {}, counted(run.length, "library frame")), run.map(line));
  const content = frames.length
    ? runs.map((run) => (run.length > 1 ? folded(run) : line(run[0])))
    : h("p", "muted", "Its stack is not in this page. The Perfetto export has every stack.");
  return h(
    "div",
    { class: "stack", role: "group", "aria-label": "Stack" },
    h("small", "muted", "stack, innermost first"),
    content,
  );
}
