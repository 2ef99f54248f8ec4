import assert from "node:assert/strict";
import { column, open, shows, withPage } from "./chromium.js";

await withPage(async (page) => {
  await shows(page, ".overview", /GPU busy\s*~/, "kernels ~2.00 ms");
  await shows(page, "main", "900 of 1001 launches are estimated");
  await open(page, "Timeline");
  await shows(page, ".names", "Storm");
  await shows(page, ".legend", "Untimed launches");
  await open(page, "Kernels");
  assert.deepEqual(await column(page, "Kernels", "Total"), [">~2.00 ms"]);
});
