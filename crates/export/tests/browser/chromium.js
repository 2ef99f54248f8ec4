// Opens the page named on the command line, and fails on any console message or network request.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export async function withPage(scenario) {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 800 }, offline: true });
    const url = pathToFileURL(process.argv[2]).href;
    const trouble = [];
    page.on("console", (message) => trouble.push(message.text()));
    page.on("pageerror", (error) => trouble.push(error.stack));
    page.on("request", (request) => request.url().startsWith(url) || trouble.push(request.url()));
    await page.goto(url);
    await scenario(page).finally(() => assert.deepEqual(trouble, []));
  } finally {
    await browser.close();
  }
}

export const frame = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));

export async function open(page, view) {
  await page.locator("header").getByRole("link", { name: view }).click();
  await page.locator("header [aria-current]", { hasText: view }).waitFor();
  await frame(page);
}

/** Waits until the first such element's text has each of the parts. */
export async function shows(page, selector, ...parts) {
  let element = page.locator(selector);
  for (const hasText of parts) element = element.filter({ hasText });
  try {
    await element.first().waitFor({ timeout: 10_000 });
  } catch {
    assert.fail(`${selector} lacks ${parts}: ${await page.locator(selector).allInnerTexts()}`);
  }
}

/** The stretch of the timeline that is in sight, in nanoseconds. */
export async function inSight(page) {
  await frame(page);
  const { from, to } = await page.locator(".rows canvas").evaluate((it) => ({ ...it.dataset }));
  return { from: Number(from), to: Number(to), span: to - from };
}

/** The text of each cell of one column, from the top. */
export async function column(page, table, title) {
  const grid = page.getByRole("table", { name: table });
  const index = (await grid.locator("th").allTextContents()).indexOf(title);
  assert.ok(index >= 0, `no column ${title}`);
  return grid.locator(`td:nth-child(${index + 1})`).allTextContents();
}

export async function visitEveryView(page, check = async () => {}) {
  for (const view of await page.locator("header nav a:visible").allTextContents()) {
    await open(page, view);
    assert.notEqual((await page.locator("main").innerText()).trim(), "", view);
    await check(view);
  }
}

/** The hues in which the timeline is painted, to the nearest degree. */
export async function paintedHues(page) {
  await frame(page);
  return page.locator(".rows canvas").evaluate((canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const hues = new Set();
    for (let at = 0; at < data.length; at += 4) {
      const [red, green, blue, alpha] = data.subarray(at, at + 4);
      const angle = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue);
      const isVivid = Math.max(red, green, blue) - Math.min(red, green, blue) > 50;
      if (alpha === 255 && isVivid) hues.add((Math.round((angle * 180) / Math.PI) + 360) % 360);
    }
    return [...hues];
  });
}
