import assert from "node:assert/strict";
import { column, frame, open, shows, visitEveryView, withPage } from "./chromium.js";

const box = (page, text) => page.locator(".graph a", { hasText: text });
const width = async (element) => (await element.first().boundingBox()).width;
const near = (actual, expected) => assert.ok(Math.abs(actual - expected) < 0.01, `${actual}`);

async function choose(page, name) {
  await page.getByRole("link", { name, exact: true }).click();
  await shows(page, ".tools [aria-current]", name);
}

async function flameGraph(page) {
  await open(page, "Flame graph");
  await shows(page, ".details", "~7.00 ms");
  const whole = await width(box(page, /^all$/));
  near((await width(box(page, "train.py:9"))) / whole, 6 / 7);
  assert.equal(await box(page, "_call_impl").count(), 0);
  await page.getByLabel("Hide library frames").uncheck();
  await shows(page, ".graph a", "_call_impl", "module.py:1750");

  await box(page, "train.py:10").click();
  await shows(page, ".graph [aria-current]", "train.py:10");
  near((await width(box(page, "elementwise<GeluCUDAKernelImpl>"))) / whole, 1);
  assert.equal(await box(page, "gemm").count(), 0);
  await page.goBack();
  await shows(page, ".graph a", "gemm");

  await choose(page, "Bottom-up");
  assert.equal(await box(page, "gemm").count(), 1);
  near((await width(box(page, "gemm"))) / whole, 6 / 7);
  await choose(page, "Host samples");
  await box(page, "(blocked)").hover();
  await shows(page, ".details", "(blocked)", "~20.0 ms", "50%");
}

async function operators(page) {
  await open(page, "Operators");
  const cells = (title) => column(page, "Operators", title);
  assert.deepEqual(await cells("Line"), ["train.py:9", "train.py:9", "train.py:10"]);
  assert.deepEqual(await cells("Operator"), ["mm (backward)", "mm", "gelu"]);
  assert.deepEqual(await cells("GPU time"), ["4.00 ms", "2.00 ms", "~1.00 ms"]);
  assert.deepEqual(await cells("Rate"), ["172 TFLOP/s", "344 TFLOP/s", "~1.34 TB/s"]);
  await page.getByRole("button", { name: "Of the limit" }).click();
  assert.deepEqual(await cells("Of the limit"), ["~40%", "35%", "17%"]);
  await page.getByRole("cell", { name: "bf16 [4096,4096]", exact: true }).click();
  await shows(page, "[data-line='10'][aria-current]", "~1.00 ms", "gelu(y");
}

async function source(page) {
  await page.locator("[data-line='9'] .line").click();
  await shows(page, ".details", "6.00 ms", "backward4.00 ms", "[4096,1024]×[1024,4096]");
  await shows(page, "[data-line='15'] [title='host time while the GPU waited']", "~40.0 ms");
  const coloured = (line, kind) => page.locator(`[data-line='${line}'] .${kind}`).allTextContents();
  assert.deepEqual(await coloured(3, "literal"), ["It is not for real."]);
  assert.deepEqual(await coloured(9, "comment"), ["# the wide layer"]);
  assert.deepEqual(await coloured(10, "literal"), ["'none'"]);
  assert.deepEqual(await coloured(14, "keyword"), ["for", "in"]);
  assert.deepEqual(await coloured(14, "comment"), []);
}

async function memory(page) {
  await open(page, "Memory");
  await shows(page, "[aria-label='Refused request']", "train.py:10", "2.00 GiB");
  await shows(page, "[aria-label='Holders at the refusal']", "backward of train.py:9", "200 MiB");
  await shows(page, "[aria-label='Holders at the peak'] tr", "self.up(x)", "600 MiB");
  await shows(page, ".peak", "900 MiB");
  await page.locator(".plot").hover({ position: { x: 100, y: 100 } });
  await shows(page, ".chart .legend", "driver 512 MiB", "PyTorch 512 MiB", "In use by tensors");
}

async function stackOfASlice(page) {
  await open(page, "Kernels");
  assert.equal((await column(page, "Kernels", "Kernel"))[1], "elementwise<GeluCUDAKernelImpl>");
  await open(page, "Timeline");
  await page.getByRole("searchbox").fill("aten::gelu");
  await page.getByRole("searchbox").press("Enter");
  await frame(page);
  const frames = await page.locator(".stack code").allTextContents();
  assert.deepEqual(frames, ["aten::gelu", "forward", "nn.Module: Block", "_call_impl", "main"]);
  await page.locator(".stack").getByRole("link", { name: "train.py:16" }).click();
  await shows(page, "[data-line='16'][aria-current]", "model(batch)");
}

await withPage(async (page) => {
  assert.equal(await page.locator("header").getByRole("link", { name: "Tasks" }).count(), 0);
  for (const step of [flameGraph, operators, source, memory, stackOfASlice, visitEveryView]) {
    await step(page);
  }
});
