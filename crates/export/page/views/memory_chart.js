// A device's memory over time, as a step curve for each measure.

import { report } from "../data.js";
import { fill, h, prose, svg, swatch } from "../dom.js";
import { UNKNOWN, bytes, duration, integer, largest, total } from "../format.js";

/** By the name of the curve. Each is drawn over those before it, and may lie right on them. */
const CURVE_STYLES = new Map([
  ["allocated from the driver", { title: "Allocated from the driver", style: "driver" }],
  ["allocator reserved", { title: "Reserved by PyTorch", style: "reserved" }],
  ["allocator in use", { title: "In use by tensors", style: "used" }],
]);
const CHART_UNITS = 1000;
const MAX_TICKS = 6;

/** @type {(end: number, step: number) => number[]} */
const ticksUpTo = (end, step) =>
  Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);

/** @param {MemoryCurve} curve */
const curveStyle = ({ name }) => CURVE_STYLES.get(name) ?? { title: name, style: "used" };

/** @param {MemoryCurve} curve */
const highestOf = ({ points }) => largest(points.map(([, size]) => size));

/** @param {MemoryCurve[]} curves The last is the one whose peak is marked. */
export function memoryChart(curves) {
  const end = largest([1, report.duration_ns, ...curves.map((it) => it.points.at(-1)?.[0] ?? 0)]);
  const highest = largest(curves.map(highestOf));
  const byteStep = 2 ** Math.ceil(Math.log2(Math.max(1, highest / MAX_TICKS)));
  // The peak's label needs room above it.
  const top = Math.max(1, 1.08 * highest);

  const drawing = svg("svg", {
    viewBox: `0 0 ${CHART_UNITS} ${CHART_UNITS}`,
    preserveAspectRatio: "none",
  });
  /** @type {(value: number, whole: number) => string} */
  const scale = (value, whole) => ((CHART_UNITS * value) / whole).toFixed(1);
  for (const curve of curves) {
    const steps = curve.points.map(([ns, size]) => `H${scale(ns, end)}V${scale(top - size, top)}`);
    const line = `M${scale(curve.points[0][0], end)} ${CHART_UNITS}${steps.join("")}H${CHART_UNITS}`;
    const { style } = curveStyle(curve);
    drawing.append(svg("path", { class: `area ${style}`, d: `${line}V${CHART_UNITS}Z` }));
    drawing.append(svg("path", { class: style, d: line }));
  }
  const levels = ticksUpTo(top, byteStep).map((size) =>
    h("span", { class: "level", style: `bottom:${(100 * size) / top}%` }, bytes(size)),
  );
  const [cursor, legend] = [h("span", { class: "cursor", hidden: true }), h("div", "legend")];
  const plot = h("div", "plot", levels, drawing, peakMark(curves[curves.length - 1], end, top));
  plot.append(cursor);

  /** @param {number} [ns] The time under the pointer. */
  const read = (ns) => {
    cursor.hidden = ns === undefined;
    const entries = curves.map((curve) => {
      const { title, style } = curveStyle(curve);
      const point = curve.points.filter(([from]) => from <= (ns ?? 0)).at(-1);
      const value = ns !== undefined && h("b", {}, ` ${point ? bytes(point[1]) : UNKNOWN}`);
      return swatch(`var(--${style})`, title, value);
    });
    fill(legend, entries, ns !== undefined && h("span", {}, `at ${duration(ns)}`));
  };
  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    const share = Math.max(0, Math.min(1, (clientX - left) / width));
    cursor.style.left = `${share * 100}%`;
    read(share * end);
  });
  plot.addEventListener("pointerleave", () => read());
  read();

  const decade = 10 ** Math.floor(Math.log10(Math.max(1, end / MAX_TICKS)));
  const timeStep = decade * ([1, 2, 5].find((it) => end / (it * decade) <= MAX_TICKS) ?? 10);
  const times = ticksUpTo(end, timeStep).map((ns) =>
    h("span", { style: `left:${(100 * ns) / end}%` }, ns ? duration(ns) : "0"),
  );
  return h("figure", "chart", legend, plot, h("div", "axis muted", times), thinningNote(curves));
}

/**
 * @param {MemoryCurve} curve
 * @param {number} end
 * @param {number} top
 */
function peakMark(curve, end, top) {
  const highest = highestOf(curve);
  const [ns] = curve.points.find(([, size]) => size === highest) ?? [0];
  const style = `left:${(100 * ns) / end}%;bottom:${(100 * highest) / top}%`;
  const label = h("span", {}, `${bytes(highest)} at ${duration(ns)}`);
  return h("span", { class: ns > end / 2 ? "peak late" : "peak", style }, label);
}

/** @param {MemoryCurve[]} curves */
function thinningNote(curves) {
  const drawn = total(curves.map((curve) => curve.points.length));
  const recorded = total(curves.map((curve) => curve.recorded));
  const text =
    `Summarised: these are ${integer(drawn)} of ${integer(recorded)} points, with the highest and ` +
    "the lowest of each stretch. `warplens export --format perfetto` has every one.";
  return drawn < recorded && h("figcaption", "muted", prose(text));
}
