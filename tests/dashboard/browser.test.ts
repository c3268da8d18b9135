import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import { it } from "node:test";
import { chromium } from "playwright-core";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { HOSTILE, useScene } from "./scene.ts";

const cluster = await useCluster();

async function openPage(url) {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  assert.ok(executablePath, "chromium is not on PATH");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  afterTest(() => browser.close(), { first: true });
  const page = await browser.newPage();
  const [requests, problems] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  await page.goto(url);
  return { page, requests, problems };
}

it("the dashboard leads to the child at fault, keeps text as text, and follows changes", async () => {
  const op = await useScene(cluster);
  const { page, requests, problems } = await openPage(op.server.url);
  const textOf = (selector) => page.locator(selector).innerText();
  const shows = (selector, pattern) => eventually(async () => assert.match(await textOf(selector), pattern));

  assert.match(await textOf("#operators"), /2 stalled · 1 ready/);
  assert.equal(await page.locator(".graph .edge").count(), 1);
  assert.ok((await textOf("#failing")).includes(HOSTILE));
  assert.equal(await page.locator("main script, main img").count(), 0);

  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.deepEqual([light, await background()], ["rgb(245, 246, 248)", "rgb(14, 17, 23)"]);

  // By keyboard alone: skip to the content, whose first link is the first CR that needs attention.
  for (const key of ["Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await shows(
    "#children",
    /failed\s+ConfigMap\s+blocked-config\s+It already exists[^]*waiting\s+ServiceAccount\s+blocked-sa\s+It is waiting for ConfigMap/,
  );
  await op.delete("ConfigMap", "blocked-config");
  await shows("#history", /Created ServiceAccount/);
  await op.patch("ConfigMap", "blocked-config", { data: { copy: "changed" } });
  await shows("#history", /DriftRepaired/);

  await page.getByRole("link", { name: "app", exact: true }).click();
  await shows("#resources tbody", /^stalled\s+rude/);
  await page.keyboard.press("/");
  await page.keyboard.type("FIN");
  await shows("#pager", /1–1 of 1/);
  await op.put("finest");
  await shows("#resources tbody", /finest/);
  await page.keyboard.type("x");
  await shows("#resources", /Nothing matches/);
  assert.equal(await page.inputValue("#search"), "FINx");

  assert.deepEqual(problems, []);
  assert.deepEqual(requests.filter((url) => !url.startsWith(op.server.url)), []);
  await page.goto(`${op.server.url}/?crd=base`);
  assert.match(await textOf("#resources"), /There are none yet/);
  await op.server.close();
  await shows("#offline", /Cannot reach the runtime/);
  assert.ok(await page.locator("#offline").isVisible());
});
