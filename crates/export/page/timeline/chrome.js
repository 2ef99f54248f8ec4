// The timeline's fixed parts: the names of its rows, its legend, and what it does not show.

import { processTag, summary } from "../data.js";
import { h, prose, swatch } from "../dom.js";
import { counted, integer } from "../format.js";
import { KINDS, kindColor } from "../palette.js";
import { PROCESS_HEIGHT } from "./model.js";

/** @param {import("./model.js").Model} model */
export function rowNames({ rows, height }) {
  const names = rows.flatMap(({ data, top, bottom, startsProcess, bands, curve }) => {
    /** @type {(text: string, y: number) => Node} */
    const band = (text, y) =>
      h("small", { class: "band", style: `top:${y - top}px`, title: text }, text);
    const parts = [
      h("b", { title: data.name }, data.name),
      h("small", { title: data.note }, data.note),
      ...bands.filter(({ name }) => name !== "GPU").map(({ name, top }) => band(name, top)),
      curve &&
        band(
          data.unit
            ? `≤ ${integer(curve.longest)} ${data.unit}`
            : `queue ≤ ${integer(curve.longest)}`,
          curve.top + 8,
        ),
    ];
    const process = { class: "process", style: `height:${PROCESS_HEIGHT}px` };
    return [
      startsProcess && h("div", process, processTag(data.process)),
      h("div", { class: "row", style: `height:${bottom - top}px` }, parts),
    ];
  });
  return h("div", { class: "names", style: `height:${height}px` }, names);
}

/** @param {TimelineData} data */
export function timelineLegend({ labels }) {
  const present = new Set(labels.map((label) => label.kind));
  // Ranges and marks have the program's own colours.
  const kinds = /** @type {Kind[]} */ (Object.keys(KINDS)).filter(
    (kind) => present.has(kind) && !["range", "mark"].includes(kind),
  );
  return h(
    "div",
    "legend",
    kinds.map((kind) => swatch(kindColor(kind), KINDS[kind].title)),
  );
}

/** @param {import("./scene.js").Scene} scene */
export function timelineNotices(scene) {
  const { exact, slices, undrawn, untimed } = scene.model.data;
  const everything = "`warplens export --format perfetto` has every one.";
  const merged = `Summarised: short slices among these ${integer(slices)} are merged into blocks. ${everything}`;
  const click = () => exact && scene.show(...exact);
  const button = h("button", { class: "button", click }, "Show the stretch in full detail");
  const why = summary.emulated ? "the device was emulated" : "the device gave no times for them";
  const work = `${integer(untimed)} of the launches, copies and memsets show`;
  return [
    exact && h("p", "notice", h("span", {}, prose(merged)), button),
    undrawn > 0 &&
      h(
        "p",
        "notice",
        h(
          "span",
          {},
          prose(
            `${counted(undrawn, "slice lies", "slices lie")} too deep or in too many rows to draw. ${everything}`,
          ),
        ),
      ),
    untimed > 0 && h("p", "notice", `${work} only as calls: ${why}.`),
  ];
}
