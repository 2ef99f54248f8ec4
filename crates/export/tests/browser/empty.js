import { shows, visitEveryView, withPage } from "./chromium.js";

await withPage(async (page) => {
  await shows(page, "main", ...process.argv.slice(3));
  await visitEveryView(page, () => shows(page, "main .absent h2", /^(No|This recording is empty)/));
});
