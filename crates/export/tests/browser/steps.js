import assert from "node:assert/strict";
import { inSight, open, shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  await shows(page, ".overview.steps", "Steady step", "2.10 ms", "Bound by", "kernels");
  await shows(page, ".notice", "throttled by heat");
  await shows(page, ".finding", "Waits for single values", "% of a step");

  await page.locator(".finding").getByText("Timeline").click();
  await shows(page, ".names", "Steps", "critical path", "Clock", "≤ 1,200 MHz");
  const seen = [];
  for (const position of [1, 2]) {
    await page.getByLabel("Next occurrence").click();
    await shows(page, ".walker", `occurrence ${position} of`);
    seen.push((await inSight(page)).from);
  }
  assert.equal(Math.round((seen[1] - seen[0]) / 1e5), 21);
  await page.getByLabel("Previous occurrence").click();
  assert.equal((await inSight(page)).from, seen[0]);

  await open(page, "Steps");
  assert.equal(await page.locator(".step-chart .bars a").count(), 200);
  assert.equal(await page.locator(".step-chart i.outlier.cut").count(), 1);
  await shows(page, ".notes", "Step 21 took 42.0 ms: the host's code");
  const gpu = page.locator(".typical-step .lane", { hasText: "GPU" });
  const [lane, kernel] = await Promise.all(
    [gpu.locator("div"), gpu.getByTitle(/^kernels/)].map((it) => it.boundingBox()),
  );
  assert.equal(Math.round((100 * kernel.width) / lane.width), 95);

  await page.getByTitle("Step 21:").click();
  await page.locator(".rows canvas").waitFor();
  assert.equal(Math.round((await inSight(page)).span / 1.3e6), 42);
});
