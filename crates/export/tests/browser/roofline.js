import assert from "node:assert/strict";
import { open, shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  await open(page, "Kernels");
  await shows(page, "table", "fp32 ~90%", "memory ~84%");
  await shows(page, ".roofline", "fp32 67.6 TFLOP/s", "3.20 TB/s");
  const [streams, computes] = await Promise.all(
    ["streams", "computes"].map((name) => page.locator(".dot", { hasText: name }).boundingBox()),
  );
  assert.ok(streams.x < computes.x && streams.y > computes.y);

  await page.locator(".dot", { hasText: "streams" }).click();
  await shows(page, "[aria-live] .card", "Bound by memory", "footprint");
});
