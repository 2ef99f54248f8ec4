// Times the page from the start of its navigation to the frame that shows each view.

import assert from "node:assert/strict";
import { frame, inSight, withPage } from "../tests/browser/chromium.js";

const RUNS = 5;

await withPage(async (page) => {
  const url = page.url();
  const now = () => page.evaluate(() => performance.now());
  const times = {
    "findings shown": [],
    "timeline drawn": [],
    "a zoom redrawn": [],
    "a search redrawn": [],
  };
  for (let run = 0; run < RUNS; run++) {
    for (const [view, selector, name] of [
      ["findings", ".overview", "findings shown"],
      ["timeline", "canvas[data-to]", "timeline drawn"],
    ]) {
      await page.goto("about:blank");
      await page.goto(`${url}#${view}`);
      await page.waitForFunction((it) => document.querySelector(it), selector);
      await frame(page);
      times[name].push(await now());
    }
    for (const [name, act] of [
      ["a zoom redrawn", () => page.keyboard.press("w")],
      ["a search redrawn", () => page.keyboard.insertText("layer")],
    ]) {
      const start = await now();
      await act();
      await frame(page);
      times[name].push((await now()) - start);
      await page.locator("input").focus();
    }
    assert.ok((await inSight(page)).from > 0, "the key did not zoom");
  }
  for (const [name, all] of Object.entries(times)) {
    const sorted = all.map(Math.round).sort((a, b) => a - b);
    console.log(
      `  ${name}: median ${sorted[RUNS >> 1]} ms, slowest of ${RUNS} ${sorted.at(-1)} ms`,
    );
  }
});
