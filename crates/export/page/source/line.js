// One line of source: its heat bar, its findings, and its counts.

import { linesOf, report } from "../data.js";
import { bar, factList, h } from "../dom.js";
import { about, counted, duration, percent, placeName, tally } from "../format.js";
import { kindColor } from "../palette.js";
import { addressOf } from "../route.js";
import { evidenceOf, findingTitle } from "../views/findings.js";
import { colouredLineOf } from "./highlight.js";

const MAX_REMARKS = 3;

/**
 * @param {import("./subjects.js").Subject} subject
 * @param {number} line
 * @param {() => void} click
 */
export function sourceRow({ file, heat, findings }, line, click) {
  const own = heat.get(line);
  const segments = own && [
    { share: own.share - own.wasted, color: kindColor("kernel") },
    { share: own.wasted, color: "var(--hot)" },
  ];
  const gauge = h("span", "heat", own && h("small", {}, own.text), segments && bar(segments));
  const text = h("code", {}, colouredLineOf(linesOf(file?.path ?? ""), line - 1));
  const remarks = (findings.get(line) ?? []).slice(0, MAX_REMARKS).map((index) => {
    const finding = report.findings[index];
    const href = addressOf("timeline", { finding: index });
    const link = report.has_place[index] && h("a", { href }, "Timeline");
    return h("p", "remark", h("b", {}, findingTitle(finding)), ": ", evidenceOf(finding), link);
  });
  const row = h("div", "line", gauge, h("span", "number", String(line)), text);
  return h("div", { click, "data-line": line }, row, remarks);
}

/**
 * @param {import("./subjects.js").Subject} subject
 * @param {number} line
 */
export function lineDetails({ file, heat, kernel }, line) {
  if (!file) return [];
  const title = h("h3", {}, placeName({ file: file.path, line }));
  const [cost, host] = [heat.get(line)?.cost, file.host[line]];
  if (cost && kernel !== undefined)
    return [title, factList(costFacts(cost, report.kernels[kernel]))];
  if (!heat.has(line) || !host)
    return [title, h("p", "muted", "Nothing was counted on this line.")];
  const facts = factList([
    ["reached", counted(host.count, "time")],
    ["host time, with what warplens took", duration(host.total_ns)],
    ["mean", duration(host.total_ns / host.count)],
  ]);
  return [title, facts];
}

/**
 * @param {Line} cost
 * @param {KernelSummary} kernel
 * @returns {[string, string | false][]}
 */
function costFacts({ share, wasted, active_lanes: lanes, metrics }, kernel) {
  const sampled = kernel.metrics_estimated;
  /** @param {number} part */
  const ofKernel = (part) =>
    part > 0 &&
    `~${percent(part)}${kernel.time ? `, ${duration(part * kernel.time.total_ns)}` : ""}`;
  /** @type {[string, string][]} */
  const accesses = Object.keys(metrics).flatMap((name) => {
    const [, access, unit] = name.match(/^(\w+)_(sectors|wavefronts)$/) ?? [];
    const requests = metrics[`${access}_requests`];
    if (!requests) return [];
    const [actual, ideal] = [name, `${name}_ideal`].map((it) => (metrics[it] ?? 0) / requests);
    const best = ideal ? `, ideally ${ideal.toFixed(1)}` : "";
    return [[`${unit} per ${access.replace("_", " ")}`, about(sampled, actual.toFixed(1) + best)]];
  });
  /** @type {[string, string][]} */
  const counts = Object.entries(metrics).map(([name, value]) => [name, tally(sampled, value ?? 0)]);
  return [
    ["of the kernel", ofKernel(share)],
    ["wasted", ofKernel(wasted)],
    ...accesses,
    ["active lanes", lanes !== null && about(sampled, percent(lanes))],
    ...counts.filter(
      ([name]) => !/^(global|shared)_\w+_(ideal|sectors|wavefronts|bytes)$/.test(name),
    ),
  ];
}
