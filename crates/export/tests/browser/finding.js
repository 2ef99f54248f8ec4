import assert from "node:assert/strict";
import { column, inSight, open, paintedHues, shows, visitEveryView, withPage } from "./chromium.js";

async function toItsLine(page) {
  await shows(page, "header [aria-current]", "Findings");
  await shows(page, ".finding", "Uncoalesced load in sparse_rows", "suite.cu:87", "sum += a[");
  await page.locator(".finding").first().getByRole("link", { name: "Source" }).press("Enter");
  await shows(page, "[data-line='87'][aria-current]", "sum += a[", "Uncoalesced load");
  const line = page.locator("[data-line='87']");
  const [box, bar] = [await line.boundingBox(), await line.locator(".bar i").last().boundingBox()];
  assert.ok(box.y > 0 && box.y < 700 && bar.width > 30);
  await shows(page, "[aria-label=PTX] [aria-current]", "ld.global.f32");
  await shows(page, ".details", "suite.cu:87", "sectors per global load");

  await page.keyboard.press("ArrowDown");
  await shows(page, "[aria-label=PTX] [aria-current]", "st.global.f32");
  await page.locator("[aria-label=PTX] .line", { hasText: "ld.global" }).first().click();
  await shows(page, ".details", "suite.cu:87");
  await page.goBack();
}

async function toItsPlace(page) {
  await page.locator(".finding").first().getByRole("link", { name: "Timeline" }).click();
  await shows(page, ".details", "sparse_rows", "Kernel · Stream 7", "8192");
  assert.ok((await inSight(page)).span < 10e6);
  assert.ok((await paintedHues(page)).some((hue) => hue >= 200 && hue <= 256));
  await page.keyboard.press("Enter");
  await shows(page, ".details h3", "sparse_rows · cuLaunchKernel");
  await page.getByRole("button", { name: "Go to its GPU work" }).click();
  await shows(page, ".details", "Kernel · Stream 7");
}

async function zoomAndPan(page) {
  await page.keyboard.press("0");
  const whole = await inSight(page);
  assert.ok(whole.from === 0 && whole.span > 1e9);
  const { x, y, width } = await page.locator(".rows canvas").boundingBox();
  await page.mouse.move(x + width / 4, y + 100);
  await page.mouse.wheel(0, -600);
  const closer = await inSight(page);
  assert.ok(closer.span < whole.span / 4);
  assert.ok(Math.abs(closer.from + closer.span / 4 - whole.span / 4) < whole.span / 500);

  await page.mouse.down();
  await page.mouse.move(x + width / 8, y + 100);
  await page.mouse.up();
  assert.ok(
    Math.abs((await inSight(page)).from - closer.from - closer.span / 8) < closer.span / 500,
  );
  await page.keyboard.press("w");
  assert.ok((await inSight(page)).span < closer.span);
}

async function search(page) {
  await page.keyboard.press("0");
  await page.keyboard.press("/");
  await page.keyboard.type("MANDEL");
  await shows(page, "output", "10 matches");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await shows(page, "output", "2 of 10 matches");
  await shows(page, ".details h3", "mandelbrot");
  assert.ok((await inSight(page)).span < 100e6);
  await page.keyboard.type("x");
  await shows(page, "output", /^0 matches/);
}

async function sortKernels(page) {
  await open(page, "Kernels");
  const names = await column(page, "Kernels", "Kernel");
  assert.equal(names[0], "matmul");
  await page.getByRole("button", { name: "Kernel", exact: true }).press("Enter");
  assert.deepEqual(await column(page, "Kernels", "Kernel"), names.toSorted());
  await page.getByRole("button", { name: "Launches" }).click();
  await page.getByRole("button", { name: "Launches" }).click();
  assert.equal((await column(page, "Kernels", "Kernel"))[0], "fill");
  assert.equal(await page.locator("figure .columns span").count(), 132);
}

async function switchTheme(page) {
  const red = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  assert.ok((await red()) > 200);
  await page.getByRole("button", { name: "light and dark" }).click();
  assert.ok((await red()) < 50);
  await visitEveryView(page);
}

await withPage(async (page) => {
  for (const step of [toItsLine, toItsPlace, zoomAndPan, search, sortKernels, switchTheme]) {
    await step(page);
  }
});
