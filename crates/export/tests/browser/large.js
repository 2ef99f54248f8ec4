import assert from "node:assert/strict";
import { frame, inSight, open, shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  await open(page, "Timeline");
  await shows(page, ".notice", "Summarised", "400,0", "--format perfetto");
  const whole = await inSight(page);
  await page.reload();
  // No lane is in sight before the first drawing.
  await frame(page);
  await page.keyboard.press("ArrowRight");
  await shows(page, ".details", "Kernel · Stream 7");
  await page.getByRole("searchbox").fill("checkpoint");
  await shows(page, "output", "1 match");

  await page.getByRole("searchbox").fill("forward");
  await shows(page, "output", "for 40,000 slices");
  await page.getByRole("searchbox").press("Enter");
  await shows(page, ".details", "merged slices");

  await page.getByRole("searchbox").press("Escape");
  await page.getByText("Show the stretch in full detail").click();
  assert.ok((await inSight(page)).span < whole.span / 4);
  await page.locator(".rows canvas").press("ArrowRight");
  await page.keyboard.press("Enter");
  await shows(page, ".details", "Driver call", "from call to GPU");
});
