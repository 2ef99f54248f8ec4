import assert from "node:assert/strict";
import { open, paintedHues, shows, visitEveryView, withPage } from "./chromium.js";

await withPage(async (page) => {
  await page.locator(".finding", { hasText: "Redundant copies" }).getByText("Source").click();
  await shows(page, ".source", "Redundant copies", "heat.c:25");
  await page.locator(".subjects").getByText("normalise").click();
  await shows(page, ".source", "The recording has no PTX of this kernel");

  await open(page, "Timeline");
  await shows(page, ".names", "[1] fault", "[2] heat", "[3] nvtx", "Stream 7", "OpenACC");
  await page.getByRole("searchbox").fill("diffuse:18");
  await shows(page, "output", "4 matches");
  for (const [what, hue] of [
    ["compute", 125],
    ["enter data", 2],
    ["wait", 52],
  ]) {
    await page.getByRole("searchbox").press("Enter");
    await shows(page, ".details h3", `${what} · diffuse:18`);
    assert.ok(
      (await paintedHues(page)).some((painted) => Math.abs(painted - hue) < 5),
      what,
    );
  }
  await visitEveryView(page);
});
