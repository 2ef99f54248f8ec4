import assert from "node:assert/strict";
import { shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  await shows(page, "main", ...process.argv.slice(3));
  assert.deepEqual(await page.locator("header nav a:visible").allTextContents(), ["Findings"]);
  for (const key of "23456789M1") {
    await page.keyboard.press(key);
    await page.locator(`header [aria-current][title='Key ${key}']`).waitFor();
    await shows(page, "main .absent h2", /^(No|This recording is empty)/);
  }
});
