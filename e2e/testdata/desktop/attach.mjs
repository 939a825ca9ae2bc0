// Drives a sandbox's browser with Playwright: attach.mjs ENDPOINT TOKEN URL
import { chromium } from "playwright-core";

const [endpoint, token, url] = process.argv.slice(2);
const browser = await chromium.connectOverCDP(endpoint, { headers: { Authorization: `Bearer ${token}` }, timeout: 0 });
const [page] = browser.contexts()[0].pages();
page.setDefaultTimeout(0);
await page.getByLabel("Notes").fill("from Playwright 漢字");
const other = await (await browser.newContext()).newPage();
await other.goto(url, { timeout: 0 });
console.log(await other.title(), (await other.screenshot({ timeout: 0 })).subarray(1, 4).toString());
await browser.close();
