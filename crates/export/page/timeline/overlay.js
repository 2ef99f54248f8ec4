// Draws what lies over the slices: links from calls to their work, outlines, and the measure.

import { duration } from "../format.js";
import { LANE_HEIGHT, stretchOf } from "./model.js";

/** With more device work than this in sight, only the selected and the hovered show their links. */
const MAX_LINKS = 40;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./scene.js").Scene} scene
 */
export function drawOverlay(pen, scene) {
  [pen.strokeStyle, pen.fillStyle] = [scene.colors.muted, scene.colors.muted];
  [pen.globalAlpha, pen.lineWidth] = [0.35, 1];
  for (const work of workInSight(scene)) drawLinks(pen, scene, work);
  [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [scene.colors.text, scene.colors.text, 1.5];
  for (const item of [scene.hovered, scene.selected]) {
    if (!item) continue;
    pen.globalAlpha = item === scene.selected ? 1 : 0.5;
    drawLinks(pen, scene, item);
    const [left, right] = stretchOf(item).map((ns) => nearX(scene, ns));
    pen.beginPath();
    pen.roundRect(left - 0.5, item.lane.top + 0.5, Math.max(2, right - left), LANE_HEIGHT - 1, 3);
    pen.stroke();
  }
  if (scene.measured) drawMeasure(pen, scene, scene.measured);
  pen.globalAlpha = 1;
}

/**
 * A canvas cannot draw to a point that is millions of pixels away.
 * @param {import("./scene.js").Scene} scene
 * @param {number} ns
 */
const nearX = (scene, ns) => Math.max(-scene.width, Math.min(2 * scene.width, scene.xOf(ns)));

/** @param {import("./scene.js").Scene} scene */
function workInSight(scene) {
  /** @type {import("./model.js").Item[]} */
  const items = [];
  for (const lane of scene.lanesInSight().filter((lane) => lane.isOnDevice)) {
    for (let index = lane.indexAt(scene.from); lane.starts[index] <= scene.to; index++) {
      if (items.push({ lane, index }) > MAX_LINKS) return [];
    }
  }
  return items.filter((item) =>
    scene.model.partnersOf(item).some((call) => stretchOf(call)[1] >= scene.from),
  );
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./scene.js").Scene} scene
 * @param {import("./model.js").Item} item
 */
function drawLinks(pen, scene, item) {
  for (const partner of scene.model.partnersOf(item).slice(0, MAX_LINKS)) {
    const [call, work] = item.lane.isOnDevice ? [partner, item] : [item, partner];
    const [fromX, toX] = [call, work].map((end) => nearX(scene, stretchOf(end)[0]) + 1);
    const [fromY, toY] = [call.lane.top + 1, work.lane.top + LANE_HEIGHT + 4];
    const bend = (fromY - toY) / 2;
    pen.beginPath();
    pen.moveTo(fromX, fromY);
    pen.bezierCurveTo(fromX, fromY - bend, toX, toY + bend, toX, toY);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(toX, toY - 5);
    pen.lineTo(toX + 3.5, toY + 1);
    pen.lineTo(toX - 3.5, toY + 1);
    pen.fill();
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./scene.js").Scene} scene
 * @param {import("./model.js").Stretch} stretch
 */
function drawMeasure(pen, scene, [start, end]) {
  const [left, right] = [nearX(scene, start), nearX(scene, end)];
  if (right < 0 || left > scene.width) return;
  [pen.fillStyle, pen.globalAlpha] = [scene.colors.accent, 0.1];
  pen.fillRect(left, scene.top, right - left, scene.height);
  pen.globalAlpha = 1;
  for (const x of [left, right]) pen.fillRect(Math.round(x), scene.top, 1, scene.height);
  const text = duration(end - start);
  const [middle, width] = [
    (Math.max(0, left) + Math.min(scene.width, right)) / 2,
    pen.measureText(text).width,
  ];
  const y = Math.min(scene.top + scene.height - 18, scene.model.height + 18);
  pen.beginPath();
  pen.roundRect(middle - width / 2 - 8, y - 10, width + 16, 20, 10);
  pen.fill();
  pen.fillStyle = scene.colors.surface;
  pen.fillText(text, middle - width / 2, y + 0.5);
}
