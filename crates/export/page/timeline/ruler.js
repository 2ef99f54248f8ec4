// The time axis, and above it a map of the whole run with the part that is in sight.

import { instant } from "../format.js";
import { snapped } from "./lanes.js";

export const MAP_HEIGHT = 26;
const MIN_TICK_PIXELS = 110;

/** @type {Float64Array} */
let activityByPixel = new Float64Array();

/** @param {import("./scene.js").Scene} scene */
function ticksOf(scene) {
  const least = Math.max(1, (MIN_TICK_PIXELS * scene.span) / scene.width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(scene.from / step);
  const length = Math.floor(scene.to / step) - first + 1;
  return { step, times: Array.from({ length }, (_, index) => (first + index) * step) };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./scene.js").Scene} scene
 */
export function drawGrid(pen, scene) {
  pen.fillStyle = scene.colors.faint;
  for (const ns of ticksOf(scene).times)
    pen.fillRect(Math.round(scene.xOf(ns)), 0, 1, scene.height);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./scene.js").Scene} scene
 */
export function drawRuler(pen, scene) {
  const { colors, width, end } = scene;
  const { step, times } = ticksOf(scene);
  for (const ns of times) {
    const x = Math.round(scene.xOf(ns));
    pen.fillStyle = colors.line;
    pen.fillRect(x, MAP_HEIGHT + 4, 1, 20);
    pen.fillStyle = colors.muted;
    pen.fillText(instant(ns, step, scene.to), x + 5, MAP_HEIGHT + 13);
  }

  pen.fillStyle = colors.faint;
  pen.fillRect(0, 0, width, MAP_HEIGHT);
  if (activityByPixel.length !== width) activityByPixel = activity(scene);
  [pen.fillStyle, pen.globalAlpha] = [colors.muted, 0.5];
  activityByPixel.forEach((share, x) => {
    const height = share > 0 ? 2 + share * (MAP_HEIGHT - 6) : 0;
    pen.fillRect(snapped(x), MAP_HEIGHT - height, snapped(x + 1) - snapped(x), height);
  });
  if (scene.span < end) {
    const [left, length] = [(scene.from / end) * width, Math.max(2, (scene.span / end) * width)];
    [pen.fillStyle, pen.strokeStyle, pen.globalAlpha] = [colors.accent, colors.accent, 0.18];
    pen.fillRect(left, 0, length, MAP_HEIGHT);
    pen.globalAlpha = 1;
    pen.strokeRect(left, 0.5, length, MAP_HEIGHT - 1);
  }
}

/**
 * For each pixel of the map, how busy the streams are, or without any, all lanes. The most is 1.
 * @param {import("./scene.js").Scene} scene
 */
function activity({ model, width, end }) {
  const streams = model.lanes.filter((lane) => lane.isOnDevice);
  const [shares, scale] = [new Float64Array(width), width / end];

  for (const lane of streams.length ? streams : model.lanes) {
    for (let index = 0; index < lane.size; index++) {
      const [left, right] = [lane.starts[index] * scale, lane.ends[index] * scale];
      const density = lane.busy(index) / (lane.data.length[index] || 1);
      for (let x = Math.floor(left); x < right; x++) {
        shares[x] += density * (Math.min(x + 1, right) - Math.max(x, left));
      }
    }
  }
  const most = shares.reduce((a, b) => Math.max(a, b));
  return shares.map((share) => share / most);
}
