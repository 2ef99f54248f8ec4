import assert from "node:assert/strict";
import { column, open, shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  const tabs = await page.locator("header nav a:visible").allTextContents();
  assert.ok(!tabs.includes("Flame graph") && !tabs.includes("Memory"), `${tabs}`);
  await open(page, "Operators");
  assert.deepEqual(await column(page, "Operators", "Calls"), ["5"]);
  assert.equal(await page.getByRole("button", { name: "GPU time" }).count(), 0);
  await page.getByRole("link", { name: "train.py:3" }).click();
  await shows(page, "[data-line='3']", "5×");
  await shows(page, ".details", "GPU time–");
});
