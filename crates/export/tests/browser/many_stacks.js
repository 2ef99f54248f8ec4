import assert from "node:assert/strict";
import { column, open, shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  await shows(page, ".notes", "of 100002 rows of operators");
  await open(page, "Flame graph");
  await shows(page, ".notice", "Summarised", "--format folded");
  await shows(page, ".notice", "have no time");
  await shows(page, ".details", "100 ms");
  assert.equal(await page.locator(".graph a", { hasText: "outer" }).count(), 10);
  await shows(page, ".graph a", "(small stacks)");

  await open(page, "Operators");
  await shows(page, ".footnote", "of 100,002 rows");
  await page.getByRole("searchbox").fill("part_0.py:35000 ");
  assert.deepEqual(await column(page, "Operators", "Line"), ["part_0.py:35000"]);

  await open(page, "Memory");
  await shows(page, ".peak", "64.0 MiB at 77.8 ms");
  await shows(page, "figcaption", "of 1,000,000 points");

  await open(page, "Timeline");
  await page.getByRole("searchbox").fill("rare");
  await shows(page, "output", "2 matches");
});
