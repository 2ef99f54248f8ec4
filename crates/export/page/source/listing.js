// Scrolling lines of code. Of a long listing, only a stretch is built at a time.

import { fill, h } from "../dom.js";

const LINES_AT_ONCE = 1200;

export class Listing {
  /** @type {Map<number, HTMLElement>} */
  #built = new Map();
  /** @type {(index: number) => boolean} */
  #isMarked = () => false;
  #count;
  #build;

  /**
   * @param {string} name
   * @param {number} count
   * @param {(index: number) => HTMLElement} build
   */
  constructor(name, count, build) {
    this.#count = count;
    this.#build = build;
    this.element = h("div", { class: "listing", tabindex: 0, role: "group", "aria-label": name });
  }

  /** @param {(index: number) => boolean} isMarked */
  mark(isMarked) {
    this.#isMarked = isMarked;
    for (const [index, line] of this.#built) line.ariaCurrent = isMarked(index) ? "true" : null;
  }

  /**
   * Scrolls to a line, unless it is well in sight.
   * @param {number} index
   */
  reveal(index) {
    const line = this.#built.get(index) ?? this.#buildAround(index);
    if (!line) return;
    const { scrollTop, clientHeight } = this.element;
    const top = line.offsetTop - scrollTop;
    if (top < 0 || top + line.offsetHeight > clientHeight) {
      this.element.scrollTop = line.offsetTop - clientHeight / 3;
    }
  }

  /** @param {number} middle */
  #buildAround(middle) {
    const first = Math.max(0, Math.min(middle - LINES_AT_ONCE / 2, this.#count - LINES_AT_ONCE));
    const end = Math.min(this.#count, first + LINES_AT_ONCE);
    this.#built.clear();
    for (let index = first; index < end; index++) this.#built.set(index, this.#build(index));
    /** @type {(text: string, index: number) => Node} */
    const more = (text, index) =>
      h("button", { class: "more", click: () => this.reveal(index) }, text);
    const [earlier, later] = [more("Earlier lines", first - 1), more("Later lines", end)];
    const lines = [first > 0 && earlier, ...this.#built.values(), end < this.#count && later];
    fill(this.element, h("div", {}, lines));
    this.mark(this.#isMarked);
    return this.#built.get(middle);
  }
}
