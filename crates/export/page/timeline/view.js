// The timeline. It is built on the first visit, and keeps its place between visits.

import { embedded, kernelOf, report, summary } from "../data.js";
import { absent, fill, h } from "../dom.js";
import { counted, duration, outline } from "../format.js";
import { numberIn, sourceLink } from "../route.js";
import { evidenceOf, findingTitle } from "../views/findings.js";
import { rowNames, timelineLegend, timelineNotices } from "./chrome.js";
import { selectionDetails } from "./details.js";
import { listenToKeys, listenToPointer } from "./input.js";
import { Model, stretchOf } from "./model.js";
import { Scene } from "./scene.js";
import { Search } from "./search.js";

class TimelineView {
  #banner = h("p", "banner");

  constructor() {
    const scene = (this.scene = new Scene(new Model(embedded("timeline-data"))));
    this.search = new Search(scene, () => fill(this.#banner));
    const details = h("div", { class: "details", "aria-live": "polite" }, selectionDetails(scene));
    const [tooltip, inSight] = [h("div", { class: "tooltip", hidden: true }), h("b")];
    scene.addEventListener("select", () => fill(details, selectionDetails(scene)));
    scene.addEventListener("draw", () => {
      fill(inSight, duration(scene.span));
      Object.assign(scene.canvas.dataset, { from: scene.from, to: scene.to });
    });

    /** @type {(text: string, title: string, click: () => void) => Node} */
    const button = (text, title, click) =>
      h("button", { class: "button", title, "aria-label": title, click }, text);
    const zoom = [
      button("−", "Zoom out", () => scene.zoom(2)),
      button("+", "Zoom in", () => scene.zoom(0.5)),
      button("Whole run", "Whole run", () => scene.show(0, scene.end)),
    ];
    const tools = h(
      "div",
      "tools",
      this.search.element,

      h("span", "joined", zoom),
    );
    const axis = h("div", "ruler", h("span", "muted", inSight, " in sight"), scene.ruler);
    fill(scene.scroller, h("div", {}, rowNames(scene.model), scene.canvas));
    const parts = [
      tools,
      ...timelineNotices(scene),
      this.#banner,
      axis,
      scene.scroller,
      timelineLegend(scene.model.data),
      details,
      tooltip,
    ];
    this.element = h("div", { class: "timeline", tabindex: -1 }, parts);
    // A capture may have begun long after the program.
    const first = scene.model.lanes.reduce((ns, lane) => Math.min(ns, lane.starts[0]), scene.end);
    if (first > scene.end / 10) scene.frame([first, scene.end], 0.02);
    listenToPointer(scene, tooltip);
    listenToKeys(scene, this.element, () => this.#clear());
  }

  #clear() {
    fill(this.#banner);
    this.scene.measured = null;
    this.scene.select(null);
    this.search.find("");
    this.scene.canvas.focus({ preventScroll: true });
  }

  /** @param {URLSearchParams} query */
  open(query) {
    const [finding, kernel, text] = [
      numberIn(query, "finding"),
      numberIn(query, "kernel"),
      query.get("search"),
    ];
    this.scene.scroller.scrollTop = this.scene.top;
    this.scene.canvas.focus({ preventScroll: true });
    const [from, to] = [numberIn(query, "from"), numberIn(query, "to")];
    if (finding !== undefined) this.#openFinding(finding);
    else if (from !== undefined && to !== undefined) this.#openStretch([from, to]);
    else if (kernel !== undefined && report.kernels[kernel]) this.#openKernel(kernel);
    else if (text) {
      this.#clear();
      this.scene.show(0, this.scene.end);
      this.search.find(text);
      this.search.step(1);
    }
  }

  /** @param {import("../dom.js").Child[]} content */
  #announce(...content) {
    const close = h("button", { class: "button", click: () => this.#clear() }, "Clear");
    fill(this.#banner, h("span", {}, content), close);
  }

  /** @param {number} index */
  #openFinding(index) {
    const { scene, search } = this;
    const [finding, place] = [report.findings[index], scene.model.data.places[index]];
    if (!place) return;
    this.#clear();
    const link = finding.location && sourceLink(finding.location, kernelOf(finding));
    this.#announce(
      h("b", {}, `${index + 1}. `, findingTitle(finding)),
      ": ",
      ...evidenceOf(finding),
      " ",
      link,
      this.#walker(place.occurrences),
    );
    if (place.pause) {
      scene.measured = place.pause;
      scene.frame(place.pause, 1.5);
      scene.scroller.scrollTop =
        scene.model.rows.find((row) => row.data.process === finding.process)?.top ?? 0;
      return;
    }
    if (place.labels.length === 0 && place.occurrences.length > 0) {
      this.#mark(place.occurrences[0]);
      return;
    }
    const [labels, [label, start] = []] = [new Set(place.labels), place.example ?? undefined];
    search.highlight((_, index) => labels.has(index));
    search.goToBest(
      (item) => item.lane.data.label[item.index] === label && stretchOf(item)[0] === start,
    );
  }

  /**
   * Buttons that go from one of a finding's occurrences to the next.
   * @param {import("./model.js").Stretch[]} occurrences
   */
  #walker(occurrences) {
    const position = h(
      "span",
      { "aria-live": "polite" },
      counted(occurrences.length, "occurrence"),
    );
    let current = -1;
    /** @type {(text: string, title: string, by: number) => Node} */
    const button = (text, title, by) => {
      const click = () => {
        current =
          (Math.max(current, by < 0 ? 0 : -1) + by + occurrences.length) % occurrences.length;
        fill(position, `occurrence ${current + 1} of ${occurrences.length}`);
        this.#mark(occurrences[current]);
      };
      return h("button", { class: "button", title, "aria-label": title, click }, text);
    };
    const buttons = [button("‹", "Previous occurrence", -1), button("›", "Next occurrence", 1)];
    return occurrences.length > 0 && h("span", "walker", h("span", "joined", buttons), position);
  }

  /** @param {import("./model.js").Stretch} stretch */
  #mark(stretch) {
    this.scene.measured = stretch;
    this.scene.select(null);
    this.scene.frame(stretch, 1.5);
  }

  /** @param {import("./model.js").Stretch} stretch */
  #openStretch(stretch) {
    this.#clear();
    this.scene.measured = stretch;
    this.scene.frame(stretch, 0.15);
  }

  /** @param {number} kernel */
  #openKernel(kernel) {
    this.#clear();
    this.#announce("Launches of ", h("code", {}, outline(report.kernels[kernel].label)));
    this.search.highlight((label) => label.kernel === kernel);
    this.search.goToBest((item) => item.lane.isOnDevice && !this.scene.model.labelOf(item).probed);
  }
}

/** @type {TimelineView | undefined} */
let builtTimeline;

/**
 * @param {HTMLElement} main
 * @param {URLSearchParams} query
 */
export function timelineView(main, query) {
  builtTimeline ??= new TimelineView();
  if (builtTimeline.scene.model.lanes.length === 0) {
    fill(
      main,
      absent(
        "Nothing on the timeline",
        "No call, construct or range was recorded.",
        ...summary.missing,
      ),
    );
    return;
  }
  fill(main, builtTimeline.element);
  builtTimeline.open(query);
}
