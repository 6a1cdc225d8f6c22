// What each page asks of the server must not grow with the number of sandboxes. The node is fake.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { hook, list, until } from "./support/api.mjs";
import { launchBrowser, openDashboard } from "./support/browser.mjs";

// Longer numbers, and the cursor of a next page.
const BYTES_TOLERANCE = 1.05;
const BYTES_SLACK = 200;
const LONGEST_POLL_MS = 5000;

const browser = await launchBrowser();
after(() => browser.close());

function pagesOf(sandbox) {
  const tabs = ["", "/network", "/traffic", "/logs", "/family"].map((tab) => sandbox + tab);
  const sections = [
    "blocked",
    "templates",
    "builds",
    "snapshots",
    "volumes",
    "secrets",
    "keys",
    "quotas",
    "nodes",
  ];
  const lists = ["", "?q=box&state=running&sort=name", "/new"].map((rest) => `/sandboxes${rest}`);
  return [...lists, ...tabs, ...sections.map((name) => `/${name}`), "/audit?action=sandbox.create"];
}

/** The requests and bytes of each page: as it opens, and then in one round of all its polls. */
async function measure(paths) {
  const { page, visit, close, faults } = await openDashboard(browser);
  // The page's clock moves only when the test says so, which makes the number of polls exact.
  await page.clock.install();
  await page.addInitScript(() => {
    const send = window.fetch;
    window.traffic = { open: 0, requests: 0, bytes: 0, failed: [] };
    window.fetch = async (url, options) => {
      const { traffic } = window;
      traffic.open += 1;
      try {
        const response = await send(url, options);
        const body = await response.arrayBuffer();
        if (!response.ok) traffic.failed.push(url);
        traffic.requests += 1;
        traffic.bytes += body.byteLength;
        const parsed = JSON.parse(new TextDecoder().decode(body));
        // From here on the page needs no further task to see the answer, and to send what follows from it.
        return { ok: response.ok, status: response.status, json: async () => parsed };
      } finally {
        traffic.open -= 1;
      }
    };
  });
  await visit("/none");
  await page.clock.pauseAt(Date.now() + 60_000);
  const settle = () =>
    until(() => page.evaluate(() => window.traffic.open === 0), "the page has its answers");
  const costs = {};
  for (const path of paths) {
    await visit("/none");
    await page.getByRole("heading", { name: "No such page" }).waitFor();
    await settle();
    await page.evaluate(() => Object.assign(window.traffic, { requests: 0, bytes: 0 }));
    await visit(path);
    await page.getByRole("heading", { name: "No such page" }).waitFor({ state: "detached" });
    await settle();
    await page.clock.fastForward(LONGEST_POLL_MS);
    await settle();
    costs[path] = await page.evaluate(() => window.traffic);
    // The fake node has no guest that could list its processes.
    assert.deepEqual(
      costs[path].failed.filter((url) => !url.includes("/processes?")),
      [],
      path,
    );
  }
  assert.deepEqual(faults, []);
  await close();
  return costs;
}

test("with 2,000 sandboxes, no page asks for more than with 20", async (t) => {
  await hook("add_sandboxes", 0, 20);
  const paths = pagesOf(`/sandboxes/${(await list("/sandboxes"))[0].id}`);
  const few = await measure(paths);
  await hook("add_sandboxes", 20, 2000);
  const many = await measure(paths);
  for (const path of paths) {
    const summary = `${path}: ${few[path].requests} requests and ${few[path].bytes} bytes, then ${many[path].requests} and ${many[path].bytes}`;
    t.diagnostic(summary);
    assert.ok(few[path].requests >= 3, summary);
    assert.ok(many[path].requests <= few[path].requests, summary);
    assert.ok(many[path].bytes <= few[path].bytes * BYTES_TOLERANCE + BYTES_SLACK, summary);
  }
});
