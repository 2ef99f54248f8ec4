// The tree that a flame graph draws. Only the branches that are looked at are built.

import { report } from "../data.js";
import { total } from "../format.js";
import { framesOf } from "../stacks.js";

/** @typedef {{ frames: StackFrame[], ns: number }} TimedStack */

/** @type {(name: string) => StackFrame} */
const remarkFrame = (name) => ({ kind: "other", name, location: null, is_library: false });
const ALL_FRAME = remarkFrame("all");
const CUT_FRAME = remarkFrame("(small stacks)");
const LIBRARY_FRAME = remarkFrame("(library code)");

/** The stacks that begin with the same frames. */
export class Branch {
  /** @type {Branch[] | undefined} */
  #children;
  #stacks;

  /**
   * @param {StackFrame} frame
   * @param {TimedStack[]} stacks
   * @param {number[]} path The position of each branch on the way here among its siblings.
   */
  constructor(frame, stacks, path) {
    this.frame = frame;
    this.#stacks = stacks;
    this.path = path;
    this.ns = total(stacks.map((stack) => stack.ns));
  }

  /** Longest first. */
  get children() {
    if (this.#children) return this.#children;
    /** @type {Map<StackFrame, TimedStack[]>} */
    const groups = new Map();
    for (const stack of this.#stacks) {
      const frame = stack.frames[this.path.length];
      if (!frame) continue;
      if (!groups.get(frame)?.push(stack)) groups.set(frame, [stack]);
    }
    const children = [...groups].map(([frame, stacks]) => new Branch(frame, stacks, []));
    children.sort((a, b) => b.ns - a.ns);
    children.forEach((child, index) => (child.path = [...this.path, index]));
    return (this.#children = children);
  }
}

/** @param {"gpu" | "host"} weight */
export const hasFlame = (weight) =>
  report.stacks[weight].whole.length + report.stacks[weight].cut.length > 0;

/** @typedef {{ weight: "gpu" | "host", isBottomUp: boolean, hidesLibraries: boolean }} FlameChoice */

/** @param {FlameChoice} choice */
export function flameRoot({ weight, isBottomUp, hidesLibraries }) {
  /** @type {(frames: StackFrame[], ns: number) => TimedStack} */
  const timed = (frames, ns) => {
    if (hidesLibraries) frames = withoutLibraries(frames);
    return { frames: isBottomUp ? frames.reverse() : frames, ns };
  };
  const { whole, cut } = report.stacks[weight];
  const stacks = [
    ...whole.map(([node, ns]) => timed(framesOf(node), ns)),
    ...cut.map(([node, ns]) => timed([...framesOf(node), CUT_FRAME], ns)),
  ];
  return new Branch(ALL_FRAME, stacks, []);
}

/**
 * A stack with no code but libraries' keeps one frame for them all, so that its time is seen.
 * @param {StackFrame[]} frames
 */
function withoutLibraries(frames) {
  const first = frames.findIndex((frame) => frame.is_library);
  const rest = frames.filter((frame) => !frame.is_library);
  if (first >= 0 && rest.every((frame) => frame.kind === "other")) {
    rest.splice(first, 0, LIBRARY_FRAME);
  }
  return rest;
}
