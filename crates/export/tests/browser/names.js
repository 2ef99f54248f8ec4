import assert from "node:assert/strict";
import { column, open, shows, visitEveryView, withPage } from "./chromium.js";

// As the page shows what the recording was given: control characters become symbols.
const name = `=</script><img src onerror=alert()><!--"'&lt;␛␊\ufffd`;

await withPage(async (page) => {
  page.on("dialog", () => assert.fail("a name was run"));
  await shows(page, ".finding", `Uncoalesced load in ${name}`, `${name.replace("/", "")}.cu:2`);
  await visitEveryView(page, async (view) => {
    assert.equal(await page.locator("img").count(), 0, view);
    assert.equal(await page.locator("script").count(), 3, view);
  });
  await open(page, "Source");
  await shows(page, "[data-line='2']", `// </script><img src=x onerror=alert(1)>`);
  await open(page, "Flame graph");
  await shows(page, ".graph a", `aten::${name}`);
  await open(page, "Operators");
  await shows(page, "td code", name.slice(0, 40));
  await open(page, "Kernels");
  assert.deepEqual(await column(page, "Kernels", "Kernel"), [name]);
  await open(page, "Ranges and calls");
  assert.deepEqual(await column(page, "Ranges", "Range"), [name]);
  await page.getByRole("table", { name: "Ranges" }).getByRole("link").click();
  await shows(page, ".details h3", name);
  await shows(page, ".names", name);
});
