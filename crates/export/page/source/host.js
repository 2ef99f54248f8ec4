// What the lines of host code cost: a column of heat bars for each measure, and one line's details.

import { report, summary } from "../data.js";
import { factList, h } from "../dom.js";
import { UNKNOWN, about, counted, duration, integer, largest } from "../format.js";
import { kindColor, shade } from "../palette.js";
import { operatorName, operatorSpeed, operatorTime } from "../views/operators.js";

const MAX_LINE_OPERATORS = 6;

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} color
 * @property {(line: HostCode) => number | undefined} size Absent if the line has none of it.
 * @property {(line: HostCode) => string} text
 */

/** @typedef {Measure & { most: number }} HeatColumn */

/** @type {Map<string, Map<number, HostCode>>} By file and line, with the costliest file first. */
export const hostCode = new Map();
for (const line of report.host_code) {
  const lines = hostCode.get(line.location.file) ?? new Map();
  hostCode.set(line.location.file, lines.set(line.location.line, line));
}

/** @param {GpuCost | null} cost */
const lineGpuTime = (cost) =>
  cost && cost.total_ns !== null
    ? (cost.is_partial ? ">" : "") + about(cost.estimated, duration(cost.total_ns))
    : UNKNOWN;

/** @param {HostCode} line */
const sampledNs = ({ sampled }) => (sampled ? sampled.running_ns + sampled.blocked_ns : undefined);

const SAMPLED_TITLE =
  summary.time.gpu_busy_ns === null ? "sampled host time" : "host time while the GPU waited";

/** @type {Measure} Without any times, launches are all that tells lines apart. */
const GPU_MEASURE = report.host_code.some((line) => typeof line.gpu?.total_ns === "number")
  ? {
      title: "GPU time",
      color: kindColor("kernel"),
      size: ({ gpu }) => (gpu ? (gpu.total_ns ?? 0) : undefined),
      text: ({ gpu }) => lineGpuTime(gpu),
    }
  : {
      title: "launches and copies",
      color: kindColor("kernel"),
      size: ({ gpu }) => gpu?.launches,
      text: ({ gpu }) => `${integer(gpu?.launches ?? 0)}×`,
    };

/** @type {Measure} */
const SAMPLED_MEASURE = {
  title: SAMPLED_TITLE,
  color: shade([140, 46]),
  size: sampledNs,
  text: (line) => about(true, duration(sampledNs(line) ?? 0)),
};

/** @type {Measure} */
const CALL_MEASURE = {
  title: "host time in constructs and driver calls",
  color: kindColor("call"),
  size: ({ calls }) => calls?.total_ns,
  text: ({ calls }) => duration(calls?.total_ns ?? 0),
};

/**
 * The measures that a file's lines have.
 * @param {string} path
 * @returns {HeatColumn[]}
 */
export function heatColumns(path) {
  const lines = [...(hostCode.get(path)?.values() ?? [])];
  /** @param {Measure} measure */
  const isPresent = ({ size }) => lines.some((line) => size(line) !== undefined);
  const measures = [GPU_MEASURE, SAMPLED_MEASURE].filter(isPresent);
  // A third column would crowd the code, and the details of a line have its calls anyway.
  if (measures.length < 2 && isPresent(CALL_MEASURE)) measures.push(CALL_MEASURE);
  return measures.map((measure) => ({
    ...measure,
    most: largest(lines.map((line) => measure.size(line) ?? 0)) || 1,
  }));
}

/** @param {HostCode} line */
export function hostDetails({ location, gpu, sampled, calls }) {
  /** @param {number | undefined} ns */
  const estimate = (ns) => (ns ? about(true, duration(ns)) : null);
  const facts = factList([
    ["GPU time", gpu && lineGpuTime(gpu)],
    ["of that, backward", gpu?.backward_ns ? about(gpu.estimated, duration(gpu.backward_ns)) : ""],
    ["launches and copies", gpu && integer(gpu.launches)],
    [`${SAMPLED_TITLE}, running`, estimate(sampled?.running_ns)],
    [sampled?.running_ns ? "blocked" : `${SAMPLED_TITLE}, blocked`, estimate(sampled?.blocked_ns)],
    ["samples", sampled && integer(sampled.samples)],
    [calls?.are_constructs ? "constructs" : "driver calls", calls && integer(calls.count)],
    ["host time in those, with what warplens took", calls && duration(calls.total_ns)],
    ["mean", calls && duration(calls.total_ns / calls.count)],
  ]);
  const own = report.operators.filter(
    ({ location: at }) => at?.line === location.line && at.file === location.file,
  );
  const rows = own
    .slice(0, MAX_LINE_OPERATORS)
    .flatMap((row) => [
      h("span", {}, operatorTime(row)),
      h("code", {}, `${operatorName(row)}  ${row.arguments}`),
      h("span", "muted", operatorSpeed(row)),
    ]);
  const hidden = own.length - MAX_LINE_OPERATORS;
  const more = hidden > 0 && h("p", "muted", `${counted(hidden, "more row")} under Operators`);
  return [facts, h("div", "operators", rows), more];
}
