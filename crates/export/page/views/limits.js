// What bounds a kernel, and the roofline: every kernel under the limits of memory and arithmetic.

import { bar, factList, gauge, h, section, svg } from "../dom.js";
import { about, bytes, known, largest, outline, percent, rate, threeDigits } from "../format.js";
import { kindColor } from "../palette.js";
import { addressOf } from "../route.js";

/** @type {Record<Unit, string>} */
const UNIT_NAMES = {
  memory: "memory",
  cache: "cache",
  shared_memory: "shared memory",
  atomics: "atomics",
  integer: "integers",
  fp16: "fp16",
  fp32: "fp32",
  fp64: "fp64",
  special: "special functions",
  tensor: "tensor cores",
  latency: "latency",
};
/** More would hide each other. */
const MAX_ROOFLINE_KERNELS = 40;
const NAMED_ROOFLINE_KERNELS = 6;

/** @param {KernelLimit} limit */
export const verdict = (limit) => `${UNIT_NAMES[limit.bound_by]} ~${percent(limit.share_of_peak)}`;

/** @param {KernelLimit} limit */
export function limitDetails(limit) {
  const shares = /** @type {[Unit, number][]} */ (Object.entries(limit.shares));
  /** @type {[string, Node][]} */
  const gauges = shares
    .filter(([, share]) => share > 0)
    .sort(([, a], [, b]) => b - a)
    .map(([unit, share]) => [
      UNIT_NAMES[unit],
      gauge(about(share >= 0.005, percent(share)), bar([{ share, color: kindColor("kernel") }])),
    ]);
  const notes = [
    limit.bound_by === "latency" && "No unit is near its limit: the warps mostly wait.",
    limit.includes_probes && "Its time includes the probes', so the true shares are higher.",
    limit.by_operators && "It has no counts, so this is from its operators' sizes.",
  ];
  const traffic = factList([
    ["sectors asked for", limit.requested_bytes !== null && `~${bytes(limit.requested_bytes)}`],
    ["footprint", !limit.by_operators && known(limit.footprint_bytes, (it) => `~${bytes(it)}`)],
  ]);
  return [
    h("h4", {}, `Bound by ${UNIT_NAMES[limit.bound_by]}: each unit's share of its limit`),
    h("div", "shares", factList(gauges), traffic),
    h("p", "muted footnote", notes.filter(Boolean).join(" ")),
  ];
}

/**
 * The powers of ten that span some values, and where a value lies among them, in percent.
 * @param {number[]} values
 */
function logarithmicAxis(values) {
  const first = Math.floor(Math.log10(Math.min(...values)) - 0.1);
  const last = Math.ceil(Math.log10(largest(values)) + 0.1);
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => 10 ** (first + index));
  /** @param {number} value */
  const at = (value) => (100 * (Math.log10(value) - first)) / (last - first);
  return { ticks, at };
}

/** @param {KernelSummary[]} kernels Longest first. */
export function roofline(kernels) {
  const points = kernels
    .flatMap(({ label, limit }, index) =>
      limit?.roofline ? [{ label, index, ...limit.roofline }] : [],
    )
    .slice(0, MAX_ROOFLINE_KERNELS);
  if (points.length === 0) return null;
  const roofs = [
    ...new Map(points.map((it) => [`${it.unit} ${it.peak_flops_per_s}`, it])).values(),
  ];
  /** @param {Roofline} roof */
  const ridge = (roof) => roof.peak_flops_per_s / roof.peak_bytes_per_s;
  const x = logarithmicAxis([...points.map((it) => it.flops_per_byte), ...roofs.map(ridge)]);
  const y = logarithmicAxis(points.flatMap((it) => [it.flops_per_s, it.peak_flops_per_s]));

  const drawing = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
  for (const roof of roofs) {
    const [start, top] = [x.ticks[0] * roof.peak_bytes_per_s, 100 - y.at(roof.peak_flops_per_s)];
    const line = `M0 ${100 - y.at(start)}L${x.at(ridge(roof))} ${top}H100`;
    drawing.append(svg("path", { class: "roof", d: line }));
  }
  const levels = y.ticks.map((it) =>
    h(
      "span",
      { class: "level", style: `bottom:${y.at(it)}%` },
      rate(it, "FLOP").replace(/\.0+/, ""),
    ),
  );
  const roofNames = roofs.map(({ unit, peak_flops_per_s: peak }) =>
    h(
      "span",
      { class: "roof", style: `bottom:${y.at(peak)}%` },
      `${UNIT_NAMES[unit]} ${rate(peak, "FLOP")}`,
    ),
  );
  const dots = points.map(({ label, index, unit, flops_per_byte, flops_per_s }, rank) => {
    const figures = `~${rate(flops_per_s, "FLOP")} of ${UNIT_NAMES[unit]}, ~${threeDigits(flops_per_byte)} for each byte`;
    const attributes = {
      class: x.at(flops_per_byte) > 70 ? "dot late" : "dot",
      style: `left:${x.at(flops_per_byte)}%;bottom:${y.at(flops_per_s)}%`,
      href: addressOf("kernels", { kernel: index }),
      title: `${outline(label)}: ${figures}`,
    };
    return h("a", attributes, rank < NAMED_ROOFLINE_KERNELS && h("span", {}, outline(label, 24)));
  });
  const ticks = x.ticks.map((it) =>
    h("span", { style: `left:${x.at(it)}%` }, String(Number(it.toPrecision(1)))),
  );
  const caption =
    "Operations for each byte of memory traffic, against operations a second. The slope is memory's " +
    `limit of ${rate(points[0].peak_bytes_per_s, "B")}. A kernel far below its roof is bound by something else.`;
  const plot = h("div", "plot", levels, drawing, roofNames, dots);
  const chart = h(
    "figure",
    "chart roofline",
    plot,
    h("div", "axis muted", ticks),
    h("figcaption", "muted", caption),
  );
  return section("Roofline", h("div", "card padded", chart));
}
