import assert from "node:assert/strict";
import { column, open, shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  await page.locator(".finding", { hasText: "holds up" }).getByText("Timeline").click();
  await shows(page, ".details", "Executing", "slow");

  await page.keyboard.press("0");
  const queue = await page.getByText("queue ≤ 9").boundingBox();
  const canvas = await page.locator(".rows canvas").boundingBox();
  await page.mouse.move(canvas.x + canvas.width * 0.35, queue.y + 5);
  await shows(page, ".tooltip", "3 queued");

  await open(page, "Tasks");
  assert.deepEqual(await column(page, "Tasks", "Executing"), ["90%", "10%"]);
  const bar = page.locator("td > .bar").first();
  const [whole, part] = [await bar.boundingBox(), await bar.getByTitle("Executing").boundingBox()];
  assert.equal(Math.round((100 * part.width) / whole.width), 90);
});
